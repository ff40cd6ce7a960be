#include "core/data/dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <utility>

#include "core/formats/idx.h"
#include "core/support/hash.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

Path find_file(const Path& folder, const std::string& name) {
    for (const Path& path : {folder / (name + ".gz"), folder / name}) {
        if (std::error_code ignored; exists(path, ignored)) {
            return path;
        }
    }
    throw InputError(Place{(folder / (name + ".gz")).string()},
                     "the data is missing. Install Debian's package dataset-fashion-mnist, or set GRADWIRE_DATA to the "
                     "folder that holds fashion-mnist/.");
}

void append(const Path& folder, const std::string& part, Dataset& data) {
    const Path image_path = find_file(folder, part + "-images-idx3-ubyte");
    const Path label_path = find_file(folder, part + "-labels-idx1-ubyte");
    const IdxArray images = read_idx(image_path, 3);
    const IdxArray labels = read_idx(label_path, 1);
    if (labels.shape[0] != images.shape[0]) {
        throw InputError(Place{label_path.string()}, fmt::format("it has {} for {}.", counted(labels.shape[0], "label"),
                                                                 counted(images.shape[0], "image")));
    }
    const Extent extent{images.shape[1], images.shape[2], 1};
    if (!data.labels.empty() && extent != data.extent) {
        throw InputError(Place{image_path.string()},
                         fmt::format("its images are {} × {}, but the training images are {} × {}.", extent.height,
                                     extent.width, data.extent.height, data.extent.width));
    }
    data.extent = extent;
    data.pixels.reserve(data.pixels.size() + images.values.size());
    data.pixels.insert(data.pixels.end(), images.values.begin(), images.values.end());
    data.labels.insert(data.labels.end(), labels.values.begin(), labels.values.end());
}

/// Classes are numbered in the sorted order of their labels.
void number_classes(Dataset& data) {
    std::vector<std::int32_t> names = data.labels;
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    data.classes = names.size();
    std::ranges::transform(names, std::back_inserter(data.class_names),
                           [](std::int32_t name) { return std::to_string(name); });
    for (std::int32_t& label : data.labels) {
        label = static_cast<std::int32_t>(std::ranges::lower_bound(names, label) - names.begin());
    }
}

std::optional<double> number_in(std::string_view text) {
    text.remove_prefix(text.starts_with('+') ? 1 : 0);
    double number = 0;
    const auto [rest, problem] = std::from_chars(text.begin(), text.end(), number);
    return problem == std::errc{} && rest == text.end() && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

template <class T>
std::string digest_of(const std::vector<T>& values) {
    return fingerprint(std::as_bytes(std::span(values)));
}

}  // namespace

Numbering::Numbering(const std::vector<std::string>& texts) {
    std::map<std::string, std::int32_t> number_of;
    std::ranges::for_each(texts, [&](const std::string& text) { number_of.try_emplace(text); });
    // Beyond 15 digits, two different ids could round to one number.
    const bool numerical = std::ranges::all_of(
        number_of, [](const auto& entry) { return std::abs(number_in(entry.first).value_or(HUGE_VAL)) < 1e15; });
    std::multimap<double, std::string> sorted;
    for (const auto& [text, unused] : number_of) {
        sorted.emplace(numerical ? number_in(text).value_or(0) : static_cast<double>(sorted.size()), text);
    }
    double previous = HUGE_VAL;
    for (const auto& [key, text] : sorted) {
        if (std::exchange(previous, key) != key) {
            names.push_back(text);
        }
        number_of[text] = static_cast<std::int32_t>(names.size() - 1);
    }
    std::ranges::transform(texts, std::back_inserter(numbers),
                           [&](const std::string& text) { return number_of[text]; });
}

void label_examples(Dataset& data, const std::vector<std::string>& labels, const std::vector<std::string>& clients) {
    Numbering classes(labels);
    Numbering owners(clients);
    data.classes = classes.names.size();
    data.labels = std::move(classes.numbers);
    data.class_names = std::move(classes.names);
    data.clients = std::move(owners.numbers);
    data.client_names = std::move(owners.names);
    data.fingerprint = fingerprint(fmt::format(
        "{} {} {} {} {} {} {} {}", data.extent.height, data.extent.width, data.extent.channels, data.train_count,
        data.validation_count, digest_of(data.features), digest_of(data.labels), digest_of(data.clients)));
}

Path data_folder() {
    const char* chosen = std::getenv("GRADWIRE_DATA");
    return chosen != nullptr && *chosen != '\0' ? chosen : "/usr/share/datasets";
}

Dataset load_idx_folder(const Path& folder) {
    Dataset data;
    append(folder, "train", data);
    data.train_count = data.labels.size();
    append(folder, "t10k", data);
    number_classes(data);
    data.fingerprint = fingerprint(fmt::format("{} {} {} {} {}", data.extent.height, data.extent.width,
                                               data.train_count, fingerprint(std::as_bytes(std::span(data.pixels))),
                                               fingerprint(std::as_bytes(std::span(data.labels)))));
    return data;
}

}  // namespace gradwire
