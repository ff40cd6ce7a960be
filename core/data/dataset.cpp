#include "core/data/dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <utility>

#include "core/data/array_data.h"
#include "core/formats/decimal.h"

#include "core/formats/text_file.h"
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

void append(const Path& folder, const std::string& part, Dataset& data, std::vector<std::string>& labels) {
    const Path image_path = find_file(folder, part + "-images-idx3-ubyte");
    LabelledArray images = read_idx_pair(image_path, find_file(folder, part + "-labels-idx1-ubyte"));
    if (!labels.empty() && images.extent != data.extent) {
        throw InputError(images.place,
                         fmt::format("its images are {} × {}, but the training images are {} × {}.",
                                     images.extent.height, images.extent.width, data.extent.height, data.extent.width));
    }
    data.extent = images.extent;
    if (labels.empty()) {
        data.pixels = std::move(images.pixels);
    } else {
        data.pixels.insert(data.pixels.end(), images.pixels.begin(), images.pixels.end());
    }
    labels.insert(labels.end(), images.labels.begin(), images.labels.end());
}

void number_classes(Dataset& data, const std::vector<std::string>& labels) {
    Numbering classes(labels);
    data.classes = classes.names.size();
    data.labels = std::move(classes.numbers);
    data.class_names = std::move(classes.names);
    for (std::size_t example = 0; example < labels.size(); ++example) {
        const std::string& name = data.class_names[static_cast<std::size_t>(data.labels[example])];
        if (name != labels[example]) {
            data.notes.push_back(fmt::format("Labels that are the same number, such as {} and {}, are one class.",
                                             excerpt(name), excerpt(labels[example])));
            return;
        }
    }
}

/// Ordered like classes, but never merged: the sites 1.1 and 1.10 are two.
void number_clients(Dataset& data, const std::vector<std::string>& clients) {
    const Numbering order(clients);
    const auto key_of = [&](std::size_t example) {
        return std::pair(order.numbers[example], std::string_view(clients[example]));
    };
    std::map<std::pair<std::int32_t, std::string_view>, std::int32_t> number_of;
    for (std::size_t example = 0; example < clients.size(); ++example) {
        number_of.try_emplace(key_of(example));
    }
    for (auto& [key, number] : number_of) {
        number = static_cast<std::int32_t>(data.client_names.size());
        data.client_names.emplace_back(key.second);
    }
    for (std::size_t example = 0; example < clients.size(); ++example) {
        data.clients.push_back(number_of[key_of(example)]);
    }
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
        number_of, [](const auto& entry) { return std::abs(parse_decimal(entry.first).value_or(HUGE_VAL)) < 1e15; });
    std::multimap<double, std::string> sorted;
    for (const auto& [text, unused] : number_of) {
        sorted.emplace(numerical ? parse_decimal(text).value_or(0) : static_cast<double>(sorted.size()), text);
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
    number_classes(data, labels);
    number_clients(data, clients);
    data.fingerprint = fingerprint(fmt::format(
        "{} {} {} {} {} {} {} {}", data.extent.height, data.extent.width, data.extent.channels, data.train_count,
        data.validation_count, data.features.empty() ? digest_of(data.pixels) : digest_of(data.features),
        digest_of(data.labels), digest_of(data.clients)));
}

Path data_folder() {
    const char* chosen = std::getenv("GRADWIRE_DATA");
    if (chosen != nullptr && *chosen != '\0') {
        return chosen;
    }
    std::error_code ignored;
    return is_directory(shared_folder() / "data", ignored) ? shared_folder() / "data" : "/usr/share/datasets";
}

Dataset load_idx_folder(const Path& folder) {
    Dataset data;
    std::vector<std::string> labels;
    append(folder, "train", data, labels);
    data.train_count = labels.size();
    append(folder, "t10k", data, labels);
    number_classes(data, labels);
    data.fingerprint = fingerprint(fmt::format("{} {} {} {} {}", data.extent.height, data.extent.width,
                                               data.train_count, fingerprint(std::as_bytes(std::span(data.pixels))),
                                               fingerprint(std::as_bytes(std::span(data.labels)))));
    return data;
}

}  // namespace gradwire
