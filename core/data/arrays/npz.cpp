#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/support/text.h"
#include "core/data/arrays/array_data.h"
#include "core/data/formats/npy.h"
#include "core/data/formats/text_file.h"
#include "core/data/tables/limits.h"

namespace gradwire {
namespace {

enum class ArrayPart : std::uint8_t { training, validation, test };

/// "X_train" and "train_images" are of the training part, and then "x" and "images".
std::pair<ArrayPart, std::string> split_array_name(const std::string& name) {
    std::string rest = lower_case(name);
    for (const auto& [word, part] : {std::pair<std::string, ArrayPart>("training", ArrayPart::training),
                                     {"train", ArrayPart::training},
                                     {"validation", ArrayPart::validation},
                                     {"valid", ArrayPart::validation},
                                     {"val", ArrayPart::validation},
                                     {"test", ArrayPart::test}}) {
        if (rest != "values" && (rest.starts_with(word) || rest.ends_with(word))) {
            rest.erase(rest.starts_with(word) ? 0 : rest.size() - word.size(), word.size());
            return {part, std::string(stripped(rest, "_- ."))};
        }
    }
    return {ArrayPart::training, rest};
}

struct ArrayNames {
    std::string inputs;
    std::string labels;
    std::string clients;
};

std::map<ArrayPart, ArrayNames> find_arrays(const NpzFile& file, const Settings& data, const Place& place) {
    const auto named_by = [&](const char* key) {
        return data.has(key) ? split_array_name(data.text(key)).second : "\n";
    };
    const std::vector<std::string> for_inputs{"x", "images", "image", "features", "inputs", "data", "arr_0"};
    const std::vector<std::string> for_labels =
        data.has("label") ? std::vector{named_by("label")}
                          : std::vector<std::string>{"y", "labels", "label", "targets", "target", "arr_1"};
    std::map<ArrayPart, ArrayNames> found;
    for (const std::string& name : file.names()) {
        const auto [part, role] = split_array_name(name);
        for (const auto& [words, slot] : {std::pair(for_labels, &ArrayNames::labels),
                                          {{named_by("client")}, &ArrayNames::clients},
                                          {for_inputs, &ArrayNames::inputs}}) {
            if (std::ranges::count(words, role) != 0) {
                if (const std::string other = std::exchange(found[part].*slot, name); !other.empty()) {
                    throw InputError(place, fmt::format("its arrays {} and {} could both be meant. Keep one of them.",
                                                        excerpt(other), excerpt(name)));
                }
                break;
            }
        }
    }
    if (std::ranges::count(file.names(), "arr_2") != 0) {
        throw InputError(place,
                         "it has more than two unnamed arrays. Name them: numpy.savez(file, x_train=…, y_train=…, "
                         "x_test=…, y_test=…).");
    }
    const auto lacks = [&](std::string ArrayNames::* slot) {
        return found.empty() ||
               std::ranges::any_of(found, [&](const auto& entry) { return (entry.second.*slot).empty(); });
    };
    for (const auto& [key, slot] :
         {std::pair("label", &ArrayNames::labels), std::pair("client", &ArrayNames::clients)}) {
        if (data.has(key) && lacks(slot)) {
            data.refuse(key, fmt::format("but {} lacks such an array for some of its examples. It has {}.",
                                         place.text(), first_few(file.names())));
        }
    }
    if (lacks(&ArrayNames::inputs) || lacks(&ArrayNames::labels)) {
        throw InputError(place,
                         fmt::format("its arrays are {}, but it needs x and y, or x_train, y_train, x_test and y_test.",
                                     first_few(file.names())));
    }
    return found;
}

/// Of [examples, features], [examples, height, width], or four sides with the channels second or last.
std::pair<Extent, bool> extent_and_channels_first(const NpyReader& array) {
    const Shape& shape = array.shape();
    if (shape.size() < 2 || shape.size() > 4 || element_count(shape) == 0) {
        array.refuse(fmt::format(
            "its shape is {}, but must be [examples, features], or images of 3 or 4 sides, with no side of 0.",
            shape_text(shape)));
    }
    if (shape.size() < 4) {
        return {shape.size() == 2 ? Extent{1, 1, shape[1]} : Extent{shape[1], shape[2], 1}, false};
    }
    if (shape[1] == shape[3] && shape[1] != 1) {
        array.refuse(fmt::format(
            "its shape is {}, in which the channels could be the second side or the last. Pad or crop the images.",
            shape_text(shape)));
    }
    return shape[1] < shape[3] ? std::pair(Extent{shape[2], shape[3], shape[1]}, true)
                               : std::pair(Extent{shape[1], shape[2], shape[3]}, false);
}

void read_inputs(const NpyReader& array, LabelledArray& into) {
    const auto [extent, channels_first] = extent_and_channels_first(array);
    into.extent = extent;
    const bool is_pixels = array.holds_bytes() && extent.positions() > 1;
    const std::size_t count = element_count(array.shape());
    if (const std::size_t limit = is_pixels ? most_array_values : table_limits::values; count > limit) {
        array.refuse(fmt::format("it has {} values, but the limit is {}. Keep fewer examples.", count, limit));
    }
    if (is_pixels) {
        into.pixels.resize(count);
        array.read_bytes(0, std::as_writable_bytes(std::span(into.pixels)));
    } else {
        array.read(0, std::span<double>());  // Refuses what is no number, before its shape is believed.
        into.features.resize(count);
        array.read(0, into.features);
    }
    if (const auto bad = std::ranges::find_if_not(into.features, fits_float32); bad != into.features.end()) {
        array.refuse(fmt::format("the example at index {} holds {}, but values must be finite in float32.",
                                 static_cast<std::size_t>(bad - into.features.begin()) / extent.size(), *bad));
    }
    if (channels_first) {
        move_channels_last(into.pixels, extent);
        move_channels_last(into.features, extent);
    }
}

/// One per example: whole numbers, texts, or rows with a single 1.
std::vector<std::string> read_names(const NpyReader& array, std::size_t examples) {
    const Shape& shape = array.shape();
    const std::size_t columns = shape.size() == 2 ? shape[1] : 1;
    if (shape.empty() || shape.size() > 2 || shape[0] != examples || columns == 0 ||
        columns > (array.holds_text() ? 1 : table_limits::classes)) {
        array.refuse(fmt::format("its shape is {}, but there must be one entry for each of {}.", shape_text(shape),
                                 counted(examples, "example")));
    }
    if (array.holds_text() || (array.holds_integers() && columns == 1)) {
        std::vector<std::string> texts = array.texts();
        if (const auto empty = std::ranges::find(texts, ""); empty != texts.end()) {
            array.refuse(fmt::format("its text at index {} is empty.", empty - texts.begin()));
        }
        return texts;
    }
    if (!array.holds_integers() && !array.holds_floats()) {
        array.refuse(
            fmt::format("its values have type {}, but must be numbers or text. Save array.astype(str).", array.type()));
    }
    std::vector<std::string> names;
    // Beyond this, the type itself may have rounded two ids to one.
    const double largest = array.holds_floats() && array.float_type() == FloatType::float64 ? 1e15 : 1.6e7;
    for (std::vector<double> row(columns); names.size() < examples;) {
        array.read(names.size() * columns, row);
        const bool is_one_hot = std::ranges::count(row, 1) == 1 && std::ranges::count(row, 0) == std::ssize(row) - 1;
        if (columns == 1 ? !(std::abs(row[0]) < largest) || row[0] != std::floor(row[0]) : !is_one_hot) {
            array.refuse(
                fmt::format("its entry at index {} is neither a whole number nor a row with a single 1, so it names no "
                            "class or client.",
                            names.size()));
        }
        names.push_back(std::to_string(columns == 1 ? static_cast<std::ptrdiff_t>(row[0])
                                                    : std::ranges::find(row, 1) - row.begin()));
    }
    return names;
}

std::vector<std::string> read_targets(const NpyReader& array, std::size_t examples) {
    if ((!array.holds_floats() && !array.holds_integers()) || element_count(array.shape()) != examples) {
        array.refuse(fmt::format("it has type {} and shape {}, but regression needs one number for each of {}.",
                                 array.type(), shape_text(array.shape()), counted(examples, "example")));
    }
    std::vector<double> targets(examples);
    array.read(0, targets);
    return transformed(targets, [](double target) { return fmt::format("{}", target); });
}

}  // namespace

ArrayParts read_npz_parts(const Path& path, const Settings& data) {
    const NpzFile file(path);
    ArrayParts parts;
    for (const auto& [part, names] : find_arrays(file, data, Place{path.string()})) {
        const NpyReader inputs = file.open(names.inputs);
        LabelledArray array{{path.string() + ", array " + one_line(names.inputs)}};
        read_inputs(inputs, array);
        array.labels =
            (data.is("task", "regression") ? read_targets : read_names)(file.open(names.labels), inputs.shape()[0]);
        if (!names.clients.empty()) {
            array.clients = read_names(file.open(names.clients), inputs.shape()[0]);
        }
        if (parts.label_source.empty()) {
            parts.label_source = "array " + excerpt(names.labels);
        }
        (part == ArrayPart::training ? parts.training : (part == ArrayPart::test ? parts.test : parts.validation))
            .push_back(std::move(array));
    }
    return parts;
}

}  // namespace gradwire
