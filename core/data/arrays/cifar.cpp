#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/data/arrays/array_data.h"

namespace gradwire {
namespace {

constexpr Extent cifar_extent{32, 32, 3};

/// A record is one label byte in CIFAR-10 and two in CIFAR-100, and then the red, green and blue planes.
std::size_t cifar_label_bytes(const InputFile& file, const std::string& name) {
    const auto fits = [&](std::size_t bytes) {
        return file.size() != 0 && file.size() % (bytes + cifar_extent.size()) == 0;
    };
    if (!fits(1) && !fits(2)) {
        file.refuse(
            name.ends_with(".bin")
                ? fmt::format("its {} bytes are no whole number of CIFAR records (3,073 bytes, or 3,074 in CIFAR-100). "
                              "Was it copied whole?",
                              file.size())
                : "this is not CIFAR's binary version. Download that one, whose files end in .bin, and unpack it.");
    }
    return fits(1) && (!fits(2) || name.find("batch") != std::string::npos) ? 1 : 2;
}

LabelledArray read_cifar_file(const Path& path, const Settings& data) {
    const InputFile file(path);
    if (file.size() > most_array_values) {
        file.refuse("it is larger than 2 GB, the limit.");
    }
    const std::size_t label_bytes = cifar_label_bytes(file, lower_case(path.filename().string()));
    const bool is_coarse = data.has("label") && lower_case(data.text("label")) == "coarse";
    data.refuse_if(data.has("label") && (label_bytes == 1 || (!is_coarse && lower_case(data.text("label")) != "fine")),
                   "label", R"(but only CIFAR-100 has a choice of labels: "fine" or "coarse".)");
    const std::size_t classes = label_bytes == 1 ? 10 : (is_coarse ? 20 : 100);
    const std::size_t record = label_bytes + cifar_extent.size();
    LabelledArray array{file.place(), cifar_extent,
                        std::vector<std::uint8_t>(file.size() / record * cifar_extent.size())};
    for (std::size_t image = 0; image < file.size() / record; ++image) {
        const auto label =
            static_cast<std::uint8_t>(file.read_text(image * record, label_bytes)[is_coarse ? 0 : label_bytes - 1]);
        if (label >= classes) {
            file.refuse(fmt::format("image {} has label {}, but there are only {} classes. Is this a CIFAR file?",
                                    image + 1, label, classes));
        }
        array.labels.push_back(std::to_string(label));
        file.read(
            (image * record) + label_bytes,
            std::as_writable_bytes(std::span(array.pixels).subspan(image * cifar_extent.size(), cifar_extent.size())));
    }
    move_channels_last(array.pixels, cifar_extent);
    return array;
}

}  // namespace

/// The Python version's names count too, so that its files get the message that helps.
bool is_named_as_cifar(const Path& file) {
    const std::string name = lower_case(file.filename().string());
    const std::string stem = lower_case(file.stem().string());
    return name == "train.bin" || name == "test.bin" ||
           ((name == stem || name == stem + ".bin") && (stem.starts_with("data_batch") || stem == "test_batch"));
}

ArrayParts read_cifar_parts(const Path& path, const Settings& data) {
    ArrayParts parts{.label_source = "the CIFAR labels"};
    for (const Path& file : files_at(path)) {
        if (file == path || is_named_as_cifar(file)) {
            const bool is_test = lower_case(file.filename().string()).starts_with("test");
            (is_test ? parts.test : parts.training).push_back(read_cifar_file(file, data));
        }
    }
    if (parts.training.empty() && parts.test.empty()) {
        throw InputError(Place{path.string()},
                         "it holds no files of CIFAR's binary version, such as data_batch_1.bin or train.bin.");
    }
    return parts;
}

}  // namespace gradwire
