#include <fmt/core.h>

#include <algorithm>
#include "core/base/support/text.h"
#include "core/data/arrays/array_data.h"
#include "core/data/formats/idx.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

/// The file whose name has "labels" for "images" and idx1 for idx3, gzipped or not.
Path labels_beside(const Path& images) {
    const auto plain_name = [](const Path& file) { return lower_case(without_gz(file).filename().string()); };
    std::string name = plain_name(images);
    for (const auto& [old_part, new_part] :
         {std::pair<std::string, std::string>("images", "labels"), {"idx3", "idx1"}, {"idx4", "idx1"}}) {
        if (const std::size_t at = name.rfind(old_part); at != std::string::npos) {
            name.replace(at, old_part.size(), new_part);
        }
    }
    for (const Path& file : files_at(images.parent_path())) {
        if (plain_name(file) == name && name != plain_name(images)) {
            return file;
        }
    }
    throw InputError(
        Place{images.string()},
        R"(its labels are missing. They belong beside it, with "labels" in the name for "images" and "idx1" for "idx3".)");
}

}  // namespace

bool is_named_as_idx_images(const Path& file) {
    const std::string name = lower_case(file.filename().string());
    return name.find("images") != std::string::npos &&
           (name.find("idx3") != std::string::npos || name.find("idx4") != std::string::npos ||
            name.find(".idx") != std::string::npos);
}

LabelledArray read_idx_pair(const Path& image_path, const Path& label_path) {
    IdxArray images = read_idx(image_path, 3);
    const IdxArray labels = read_idx(label_path, 1);
    if (labels.shape[0] != images.shape[0]) {
        throw InputError(Place{label_path.string()}, fmt::format("it has {} for {}.", counted(labels.shape[0], "label"),
                                                                 counted(images.shape[0], "image")));
    }
    LabelledArray array{{image_path.string()},
                        {images.shape[1], images.shape[2], images.shape.size() == 4 ? images.shape[3] : 1},
                        std::move(images.values)};
    std::ranges::transform(labels.values, std::back_inserter(array.labels),
                           [](int label) { return std::to_string(label); });
    return array;
}

ArrayParts read_idx_parts(const Path& path, const Settings& data) {
    data.refuse_if(data.has("label"), "label", "but IDX images have only the labels in the file beside them.");
    std::vector<Path> files = files_at(path);
    std::erase_if(files, [&](const Path& file) {  // torchvision keeps each file both gzipped and unpacked.
        return file != path &&
               (!is_named_as_idx_images(file) || (file.extension() == ".gz" && exists(Path(file).replace_extension())));
    });
    ArrayParts parts{.label_source = "the IDX labels"};
    for (const Path& file : files) {
        const std::string name = lower_case(file.filename().string());
        const bool is_test = name.find("t10k") != std::string::npos || name.find("test") != std::string::npos;
        std::vector<LabelledArray>& part = is_test ? parts.test : parts.training;
        if (!part.empty()) {
            throw InputError(Place{path.string()}, fmt::format("it holds several sets of images, such as {} and {}. "
                                                               "Name one file in data.path and one in data.test_path.",
                                                               Path(part.front().place.source).filename().string(),
                                                               file.filename().string()));
        }
        const InputFile must_be_readable(file);
        part.push_back(read_idx_pair(file, labels_beside(file)));
    }
    if (files.empty()) {
        throw InputError(Place{path.string()}, "it holds no IDX images, such as train-images-idx3-ubyte.gz.");
    }
    return parts;
}

}  // namespace gradwire
