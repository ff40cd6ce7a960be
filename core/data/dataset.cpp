#include "core/data/dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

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
    for (std::int32_t& label : data.labels) {
        label = static_cast<std::int32_t>(std::ranges::lower_bound(names, label) - names.begin());
    }
}

}  // namespace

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
