#include "core/data/arrays/array_data.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "core/base/support/lists.h"
#include "core/data/tables/examples.h"

namespace gradwire {
namespace {

std::string example_text(const LabelledArray& array) {
    return fmt::format("{} × {} × {} {}", array.extent.height, array.extent.width, array.extent.channels,
                       array.features.empty() ? "bytes" : "numbers");
}

/// Returns how many examples `all` has afterwards.
std::size_t append_arrays(std::vector<LabelledArray> more, LabelledArray& all) {
    const auto append = [](auto& from, auto& to) { to.insert(to.end(), from.begin(), from.end()); };
    for (LabelledArray& array : more) {
        if (all.labels.empty()) {
            all = std::move(array);
            continue;
        }
        if (example_text(array) != example_text(all)) {
            throw InputError(array.place, fmt::format("its examples are {}, but those of {} are {}.",
                                                      example_text(array), all.place.text(), example_text(all)));
        }
        append(array.pixels, all.pixels);
        append(array.features, all.features);
        append(array.labels, all.labels);
        append(array.clients, all.clients);
    }
    return all.labels.size();
}

std::vector<std::uint8_t> in_order(std::vector<std::uint8_t> values, const std::vector<std::size_t>& order) {
    if (values.empty() || std::ranges::is_sorted(order)) {
        return values;
    }
    const std::size_t each = values.size() / order.size();
    std::vector<std::uint8_t> arranged(values.size());
    for (std::size_t place = 0; place < order.size(); ++place) {
        std::copy_n(&values[order[place] * each], each, &arranged[place * each]);
    }
    return arranged;
}

const std::map<std::string, ArrayParts (*)(const Path&, const Settings&)> array_readers{
    {"idx", read_idx_parts}, {"npz", read_npz_parts}, {"cifar", read_cifar_parts}, {"leaf", read_leaf_parts}};

ArrayParts read_array_parts(const Settings& data, const std::string& format) {
    if (data.has("client") && format != "npz") {
        data.refuse("client", fmt::format(R"(but "{}" files have no such column. Use data.partition.)", format));
    }
    for (const char* key : {"ignore", "header"}) {
        if (data.has(key) && !data.is(key, "auto")) {
            data.refuse(key, fmt::format(R"(which is for CSV files, not for "{}".)", format));
        }
    }
    auto* const read = array_readers.at(format);
    ArrayParts parts = read(data.text("path"), data);
    if (data.has("test_path")) {
        ArrayParts other = read(data.text("test_path"), data);
        parts.test = std::move(other.test.empty() ? other.training : other.test);
    }
    if (parts.training.empty() && !data.has("test_path")) {  // Its name says "test", but it is all there is.
        parts.training = std::exchange(parts.test, {});
    }
    data.refuse_if(parts.training.empty(), "path", "which holds only test examples. Name the training examples here.");
    return parts;
}

}  // namespace

std::string array_format(const Settings& data) {
    if (!data.is("format", "auto")) {
        return array_readers.contains(data.text("format")) ? data.text("format") : "";
    }
    const Path path = data.text("path");
    data.refuse_if(ending_of(path) == ".npy", "path",
                   "but a .npy file has no labels. Save both arrays with numpy.savez(file, x=…, y=…).");
    if (ending_of(path) == ".npz") {
        return "npz";
    }
    const std::vector<Path> files = files_at(path);
    if (std::ranges::any_of(files, is_named_as_idx_images)) {
        return "idx";
    }
    if (std::ranges::any_of(files, is_named_as_cifar)) {
        return "cifar";
    }
    return holds_json(path) ? "leaf" : "";
}

Dataset load_array_data(const Settings& data, const std::string& format) {
    ArrayParts parts = read_array_parts(data, format);
    if (parts.test.empty()) {
        parts.test = std::exchange(parts.validation, {});
    }
    LabelledArray all;
    const std::size_t training = append_arrays(std::move(parts.training), all);
    Dataset set{.extent = all.extent, .train_count = append_arrays(std::move(parts.validation), all)};
    set.validation_count = set.train_count - training;
    std::vector<std::size_t> order = indices_below(append_arrays(std::move(parts.test), all));
    if (order.size() == set.train_count) {
        HeldOut held_out(data, order.size());
        order = std::move(held_out.order);
        set.train_count = held_out.training;
    }
    set.pixels = in_order(std::move(all.pixels), order);
    if (!all.features.empty()) {
        narrow_features(set, order.size(), [&](std::size_t example, std::span<double> values) {
            std::copy_n(&all.features[order[example] * values.size()], values.size(), values.begin());
        });
    }
    const std::vector<TableExample> examples = transformed(order, [&](std::size_t row) {
        return TableExample{0, row, all.labels[row], all.clients.empty() ? "" : all.clients[row]};
    });
    classify_examples(data, examples, parts.label_source, set);
    return set;
}

}  // namespace gradwire
