#include "core/data/dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "core/base/support/hash.h"
#include "core/data/arrays/array_data.h"
#include "core/data/numbering.h"

namespace gradwire {
namespace {

Path find_file(const Path& folder, const std::string& name) {
    for (const Path& path : {folder / (name + ".gz"), folder / name}) {
        if (is_there(path)) {
            return path;
        }
    }
    throw InputError(Place{(folder / (name + ".gz")).string()},
                     "the data is missing. Install Debian's package dataset-fashion-mnist, or set GRADWIRE_DATA to the "
                     "folder that holds fashion-mnist/.");
}

LabelledArray read_idx_part(const Path& folder, const std::string& part) {
    const Path images = find_file(folder, part + "-images-idx3-ubyte");
    return read_idx_pair(images, find_file(folder, part + "-labels-idx1-ubyte"));
}

void number_classes(Dataset& data, const std::vector<std::string>& labels) {
    Numbering classes(labels, data.train_count);
    classes.note_spellings("classes", data.notes);
    data.classes = classes.names.size();
    data.labels = std::move(classes.numbers);
    data.class_names = std::move(classes.names);
}

/// The sites 1.1 and 1.10 are two.
void number_clients(Dataset& data, const std::vector<std::string>& clients) {
    Numbering owners(clients, data.train_count, Numbering::Numbers::as_written);
    owners.note_spellings("clients", data.notes);
    data.clients = std::move(owners.numbers);
    data.client_names = std::move(owners.names);
}

std::vector<double> far_origins(const Dataset& data, FunctionRef<void(std::size_t, std::span<double>)> read) {
    // Up to here, float32 resolves a thousandth of the deviation.
    constexpr double most_deviations_from_zero = 8192;
    const std::size_t channels = data.extent.channels;
    std::vector<double> first(data.extent.size());
    read(0, first);
    std::vector<double> values(first.size());
    std::vector<double> sums(channels);
    std::vector<double> squares(channels);
    for (std::size_t example = 0; example < data.train_count; ++example) {
        std::ranges::fill(values, 0);
        read(example, values);
        for (std::size_t position = 0; position < values.size(); position += channels) {
            for (std::size_t channel = 0; channel < channels; ++channel) {
                const double offset = values[position + channel] - first[channel];
                sums[channel] += offset;
                squares[channel] += offset * offset;
            }
        }
    }
    const auto count = static_cast<double>(data.train_count * data.extent.positions());
    std::vector<double> origins(channels);
    for (std::size_t channel = 0; channel < channels; ++channel) {
        const double offset = sums[channel] / count;
        const double deviation = std::sqrt((squares[channel] / count) - (offset * offset));
        if (const double mean = first[channel] + offset;
            deviation > 0 && std::abs(mean) > most_deviations_from_zero * deviation) {
            origins[channel] = mean;
        }
    }
    return origins;
}

}  // namespace

void narrow_features(Dataset& data, std::size_t examples, FunctionRef<void(std::size_t, std::span<double>)> read) {
    const std::vector<double> origins = far_origins(data, read);
    std::vector<double> values(data.extent.size());
    data.features.resize(examples * values.size());
    float* next = data.features.data();
    for (std::size_t example = 0; example < examples; ++example) {
        std::ranges::fill(values, 0);
        read(example, values);
        for (std::size_t position = 0; position < values.size(); position += origins.size()) {
            for (std::size_t channel = 0; channel < origins.size(); ++channel) {
                *next++ = static_cast<float>(values[position + channel] - origins[channel]);
            }
        }
    }
    if (std::ranges::any_of(origins, [](double origin) { return origin != 0; })) {
        data.origins = origins;
    }
}

void label_examples(Dataset& data, const std::vector<std::string>& labels, const std::vector<std::string>& clients) {
    number_classes(data, labels);
    number_clients(data, clients);
    data.fingerprint = fingerprint(fmt::format(
        "{} {} {} {} {} {} {} {}{}", data.extent.height, data.extent.width, data.extent.channels, data.train_count,
        data.validation_count, data.features.empty() ? fingerprint(data.pixels) : fingerprint(data.features),
        fingerprint(data.labels), fingerprint(data.clients), data.origins.empty() ? "" : fingerprint(data.origins)));
}

void give_targets(Dataset& data, const std::vector<double>& targets, const std::vector<std::string>& clients) {
    std::vector<double> sorted(targets.begin(), targets.begin() + static_cast<std::ptrdiff_t>(data.train_count));
    std::ranges::sort(sorted);
    data.target_origin = sorted[sorted.size() / 2];
    data.targets = transformed(targets, [&](double target) { return static_cast<float>(target - data.target_origin); });
    const auto tenth_of = [&](double target) {
        const auto below = static_cast<std::size_t>(std::ranges::lower_bound(sorted, target) - sorted.begin());
        return std::to_string(std::min<std::size_t>(10 * below / sorted.size(), 9));
    };
    label_examples(data, transformed(targets, tenth_of), clients);
    data.fingerprint = fingerprint(data.fingerprint + fingerprint(targets));
}

Path data_folder() {
    const char* chosen = std::getenv("GRADWIRE_DATA");
    if (chosen != nullptr && *chosen != '\0') {
        return chosen;
    }
    return is_folder(shared_folder() / "data") ? shared_folder() / "data" : "/usr/share/datasets";
}

Dataset load_idx_folder(const Path& folder) {
    LabelledArray all = read_idx_part(folder, "train");
    const LabelledArray test = read_idx_part(folder, "t10k");
    if (test.extent != all.extent) {
        throw InputError(test.place,
                         fmt::format("its images are {} × {}, but the training images are {} × {}.", test.extent.height,
                                     test.extent.width, all.extent.height, all.extent.width));
    }
    Dataset data{.extent = all.extent, .train_count = all.labels.size(), .pixels = std::move(all.pixels)};
    data.pixels.insert(data.pixels.end(), test.pixels.begin(), test.pixels.end());
    all.labels.insert(all.labels.end(), test.labels.begin(), test.labels.end());
    number_classes(data, all.labels);
    data.fingerprint = fingerprint(fmt::format("{} {} {} {} {}", data.extent.height, data.extent.width,
                                               data.train_count, fingerprint(data.pixels), fingerprint(data.labels)));
    return data;
}

}  // namespace gradwire
