#pragma once

#include <algorithm>
#include "core/base/settings/settings.h"
#include "core/data/dataset.h"

/// Data sets in binary files: IDX, .npz and CIFAR; and LEAF's JSON, which holds arrays too.
namespace gradwire {

/// "idx", "npz", "cifar" or "leaf", as data.format or else the names at data.path say; empty for any other data.
std::string array_format(const Settings& data);

Dataset load_array_data(const Settings& data, const std::string& format);

/// Examples as one file or several have them. The values are [examples, height, width, channels].
struct LabelledArray {
    Place place;
    Extent extent;
    std::vector<std::uint8_t> pixels;
    std::vector<double> features;  ///< In place of pixels.
    std::vector<std::string> labels;
    std::vector<std::string> clients;
};

/// What a file or a folder holds. Any but the first may be empty.
struct ArrayParts {
    std::vector<LabelledArray> training;
    std::vector<LabelledArray> validation;
    std::vector<LabelledArray> test;
    std::string label_source;  ///< For messages.
};

inline constexpr std::size_t most_array_values = 2'000'000'000;

LabelledArray read_idx_pair(const Path& image_path, const Path& label_path);
ArrayParts read_idx_parts(const Path& path, const Settings& data);
ArrayParts read_npz_parts(const Path& path, const Settings& data);
ArrayParts read_cifar_parts(const Path& path, const Settings& data);
ArrayParts read_leaf_parts(const Path& path, const Settings& data);

bool holds_json(const Path& path);
bool is_named_as_idx_images(const Path& file);
bool is_named_as_cifar(const Path& file);

/// Turns each example's [channels, positions] into [positions, channels].
template <class T>
void move_channels_last(std::vector<T>& values, const Extent& extent) {
    std::vector<T> example(extent.size());
    for (std::size_t first = 0; first < values.size(); first += example.size()) {
        std::copy_n(&values[first], example.size(), example.begin());
        for (std::size_t channel = 0; channel < extent.channels; ++channel) {
            for (std::size_t position = 0; position < extent.positions(); ++position) {
                values[first + (position * extent.channels) + channel] =
                    example[(channel * extent.positions()) + position];
            }
        }
    }
}

}  // namespace gradwire
