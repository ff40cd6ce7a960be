#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/analysis/advice/recorded_model.h"
#include "core/base/settings/option.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

// The JSON files that describe a model: the recorder's, and a plain list of shapes. docs/recording.md has both formats.
namespace gradwire {
namespace {

constexpr std::size_t recording_format = 1;
constexpr std::size_t largest_json = 10'000'000;

Value read_json_file(const Path& path) {
    if (const InputFile file(path); file.size() > largest_json) {
        file.refuse("it is larger than 10 MB, the limit for a description of a model.");
    }
    return parse_json(read_text_file(path), Place{path.string()});
}

Value field_of(const Value& table, const Option& option) {
    const Value* value = table.find(option.key);
    if (value == nullptr) {
        throw InputError(table.place, option.key + " is missing. Record again.");
    }
    return option.checked(*value, option.key);
}

Option whole_number(const std::string& key, double least) {
    return Option::integer(key, {}, Range::between(least, 1e15), "");
}

std::size_t count_in(const Value& table, const std::string& key, double least) {
    return static_cast<std::size_t>(field_of(table, whole_number(key, least)).number());
}

double seconds_in(const Value& table, const std::string& key) {
    // Differences of clock readings may fall just below 0.
    return std::max(field_of(table, Option::real(key, {}, Range::between(-1e-3, 1e6), "")).number(), 0.0);
}

Shape counts_of(const Value& list) {
    return transformed(*list.as<Value::List>(),
                       [](const Value& item) { return static_cast<std::size_t>(item.number()); });
}

Shape counts_in(const Value& table, const std::string& key) {
    return counts_of(field_of(table, whole_number(key, 0).list("")));
}

std::string text_in(const Value& table, const std::string& key) {
    return field_of(table, Option::path(key, "")).text();
}

Value read_manifest(const Path& path) {
    Value manifest = read_json_file(path);
    if (const std::size_t format = count_in(manifest, "format", 1); format > recording_format) {
        throw InputError(
            manifest.place,
            fmt::format("the recording has format {}, but this program knows formats up to {}. Use a newer gradwire.",
                        format, recording_format));
    }
    return manifest;
}

void read_description(const Value& manifest, RecordedModel& model) {
    model.device = text_in(manifest, "device");
    model.dtype = text_in(manifest, "dtype");
    const Value* tensors = manifest.find("tensors");
    std::vector<double> leads;
    for (const Value& tensor :
         tensors != nullptr && tensors->as<Value::List>() != nullptr ? *tensors->as<Value::List>() : Value::List()) {
        if (add_tensor(model, text_in(tensor, "name"), counts_in(tensor, "shape"), manifest.place)) {
            leads.push_back(seconds_in(tensor, "lead_seconds"));
        }
    }
    if (model.tensors.empty()) {
        throw InputError(manifest.place, "it lists no tensors. Record again.");
    }
    if (const Value* times = manifest.find("times"); times != nullptr && !times->empty()) {
        model.times = {seconds_in(*times, "pass_seconds"), seconds_in(*times, "update_seconds"),
                       count_in(*times, "accumulation", 1), leads};
        if (const std::size_t ranks = count_in(manifest, "world_size", 1); ranks > 1) {
            model.notes.push_back(fmt::format(
                "Measured while recording on {} ranks: {} a step, of which {} waiting for the all-reduce.", ranks,
                seconds_text(seconds_in(*times, "step_seconds")), seconds_text(seconds_in(*times, "wait_seconds"))));
        }
    }
}

}  // namespace

std::vector<Path> recorder_manifests(const Path& folder) {
    return filtered(files_at(folder), [&](const Path& file) {
        const std::string stem = file.stem().string();
        return file != folder && file.extension() == ".json" && stem.starts_with("rank-") && stem.size() > 5 &&
               stem.find_first_not_of("0123456789", 5) == std::string::npos;
    });
}

RecordedModel read_recorder_folder(const Path& folder, bool shapes_only) {
    const Value first = read_manifest(recorder_manifests(folder).front());
    RecordedModel model;
    read_description(first, model);
    if (shapes_only) {
        return model;
    }
    std::vector<std::string> stems;
    Shape steps = counts_in(first, "steps");
    std::set<std::size_t> all_steps;
    for (const std::size_t rank : counts_in(first, "ranks")) {
        const std::string stem = fmt::format("rank-{}", rank);
        if (!is_there(folder / (stem + ".json"))) {
            model.notes.push_back(
                fmt::format("Rank {} is left out, as {}.json is missing. Copy its files into the folder.", rank, stem));
            continue;
        }
        stems.push_back(stem);
        const Shape own = counts_in(read_manifest(folder / (stem + ".json")), "steps");
        all_steps.insert(own.begin(), own.end());
        std::erase_if(steps, [&](std::size_t step) { return std::ranges::count(own, step) == 0; });
    }
    if (steps.size() < all_steps.size()) {
        model.notes.push_back(fmt::format("Only {} of {} were recorded by all ranks; the others are left out.",
                                          steps.size(), counted(all_steps.size(), "step")));
    }
    std::vector<Path> files;
    for (const std::size_t step : steps) {
        for (const std::string& stem : stems) {
            files.push_back(folder / fmt::format("{}-step-{}.safetensors", stem, step));
        }
    }
    if (!files.empty()) {
        take_gradients_from(files, stems.size(), model);
    }
    return model;
}

RecordedModel read_shape_list(const Path& file) {
    const Value shapes = read_json_file(file);
    RecordedModel model;
    for (const Entry& entry : shapes.as<Value::Table>() != nullptr ? *shapes.as<Value::Table>() : Value::Table()) {
        const Value sides = whole_number("", 0).list("").checked(entry.value, "the shape of " + excerpt(entry.key));
        add_tensor(model, entry.key, counts_of(sides), shapes.place);
    }
    if (model.tensors.empty()) {
        throw InputError(
            shapes.place,
            R"(it must give each tensor's shape, in the model's order: {"0.weight": [200, 784], "0.bias": [200]}.)");
    }
    return model;
}

}  // namespace gradwire
