#include "core/analysis/advice/recorded_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/support/hash.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

constexpr std::size_t most_step_files = 500;  // A .npz or .npy file stays open.

std::string stamp_of(const std::vector<Path>& files) {
    std::string facts;
    for (const Path& file : files) {
        facts += fmt::format("{} {} {}\n", canonical(file).string(), file_size(file),
                             last_write_time(file).time_since_epoch().count());
    }
    return fingerprint(facts);
}

void read_finite_part(const ArraySource& array, std::size_t first, std::span<float> into, const Path& file) {
    array.read(first, into);
    // Counting is vectorized, and searching is not.
    const auto is_bad = [](float value) { return !(std::abs(value) <= std::numeric_limits<float>::max()); };
    if (std::ranges::count_if(into, is_bad) != 0) {
        const auto bad = std::ranges::find_if(into, is_bad);
        throw InputError(
            Place{file.string()},
            fmt::format("in {}, the value at index {} is {}, but must be finite in float32. Leave out a step "
                        "that overflowed.",
                        excerpt(array.name), first + static_cast<std::size_t>(bad - into.begin()), *bad));
    }
}

std::vector<Path> step_files_in(const Path& folder) {
    std::vector<Path> files = filtered(files_at(folder), [](const Path& file) {
        return ending_of(file) == ".safetensors" || ending_of(file) == ".npz" || ending_of(file) == ".npy";
    });
    if (files.empty()) {
        throw InputError(
            Place{folder.string()},
            "this folder holds neither a recording (rank-0.json) nor .safetensors, .npz or .npy files. The "
            "recorder writes nothing until it has timed its steps.");
    }
    return files;
}

ArrayFile open_with_floats(const Path& path, RecordedModel& model) {
    ArrayFile file = open_array_file(path);
    const std::vector<std::string> others = transformed(file.others, [](const ArrayFile::Other& other) {
        return fmt::format("{} ({})", excerpt(other.name), one_line(other.type));
    });
    if (std::ranges::all_of(file.floats, [](const ArraySource& array) { return element_count(array.shape) == 0; })) {
        throw InputError(Place{path.string()}, "it holds no values in float16, bfloat16, float32 or float64" +
                                                   (others.empty() ? "." : ", only " + first_few(others) + '.'));
    }
    if (!others.empty()) {
        model.notes.push_back(fmt::format("Left out, as they are no floats: {}.", first_few(others)));
    }
    const auto largest =
        std::ranges::max_element(file.floats, {}, [](const ArraySource& array) { return element_count(array.shape); });
    if (const FloatType type = file.types[static_cast<std::size_t>(largest - file.floats.begin())];
        size_of(type) == 2) {
        model.dtype = type == FloatType::float16 ? "float16" : "bfloat16";
    }
    return file;
}

void take_stacked(const Path& path, ArrayFile file, RecordedModel& model) {
    const Place place{path.string()};
    const Shape first = file.floats.front().shape;
    std::vector<ArraySource> arrays;
    for (ArraySource& array : file.floats) {
        if (array.shape.size() < 2 || array.shape[0] != first[0] || array.shape[1] != first[1] || first[0] == 0 ||
            first[1] == 0 || first[1] > 65536) {
            throw InputError(place, fmt::format("{} has shape {}, but every array must begin with the same steps and "
                                                "workers, from 1 to 65536 of those.",
                                                excerpt(array.name), shape_text(array.shape)));
        }
        if (add_tensor(model, array.name, {array.shape.begin() + 2, array.shape.end()}, place)) {
            arrays.push_back(std::move(array));
        }
    }
    model.steps = first[0];
    model.workers = first[1];
    model.fingerprint = "stacked " + stamp_of({path});
    model.read = [path, arrays = std::move(arrays), workers = model.workers](
                     std::size_t tensor, std::size_t step, std::size_t worker, std::span<float> into) {
        read_finite_part(arrays[tensor], ((step * workers) + worker) * into.size(), into, path);
    };
}

/// A packet holds only so much. With shapes alone, a larger tensor can travel as several blocks of rows.
void cut_large_tensors(RecordedModel& model) {
    const std::vector<Tensor> whole = std::exchange(model.tensors, {});
    std::vector<double> leads;
    for (std::size_t index = 0; index < whole.size(); ++index) {
        const Tensor& tensor = whole[index];
        const std::size_t parts = ceil_div(tensor.shape[0], most_parameters / (tensor.length() / tensor.shape[0]));
        if (parts > 1) {
            const std::string text = fmt::format("{} has more than {} values", excerpt(tensor.name), most_parameters);
            if (model.steps != 0) {
                throw InputError(Place{model.name}, text + ", the limit for gradients. Use --shapes-only.");
            }
            model.notes.push_back(fmt::format("{}, and travels in {} parts.", text, parts));
        }
        for (std::size_t part = 0; part < parts; ++part) {
            Shape shape = tensor.shape;
            shape[0] = (shape[0] + parts - 1 - part) / parts;
            model.tensors.push_back({tensor.name, shape, total_length(model.tensors)});
            if (model.times) {
                leads.push_back(model.times->lead_seconds[index]);
            }
        }
    }
    if (model.times) {
        model.times->lead_seconds = leads;
    }
}

RecordedModel read_array_files(const GradientFiles& given) {
    const bool is_one_folder = given.paths.size() == 1 && is_folder(given.paths.front());
    const std::vector<Path> files = is_one_folder ? step_files_in(given.paths.front()) : given.paths;
    const Place place{given.paths.front().string()};
    if (files.size() > (given.stacked ? 1 : most_step_files)) {
        throw InputError(place, given.stacked ? "with --stacked, one file holds all steps. Name only that."
                                              : fmt::format("there are {} files, but the limit is {}.", files.size(),
                                                            most_step_files));
    }
    RecordedModel model;
    ArrayFile first = open_with_floats(files.front(), model);
    if (given.stacked || (files.size() == 1 && !given.shapes_only && is_npy_file(files.front()) &&
                          first.floats.front().shape.size() > 2)) {
        take_stacked(files.front(), std::move(first), model);
        return model;
    }
    for (const ArraySource& array : first.floats) {
        add_tensor(model, array.name, array.shape, Place{files.front().string()});
    }
    if (!given.shapes_only) {
        take_gradients_from(files, 1, model);
    } else if (files.size() > 1) {
        model.notes.push_back(fmt::format("The shapes are those of {} alone.", files.front().string()));
    }
    return model;
}

}  // namespace

bool add_tensor(RecordedModel& model, const std::string& name, const Shape& shape, const Place& place) {
    const std::size_t rows = shape.empty() ? 1 : std::max<std::size_t>(shape[0], 1);
    if (element_count(shape) / rows > most_parameters || element_count(shape) > 100 * most_parameters ||
        model.tensors.size() == most_recorded_tensors) {
        throw InputError(
            place,
            fmt::format("{} of shape {} is over a limit: {} values a row, 100 times that a tensor, and {} tensors.",
                        excerpt(name), shape_text(shape), most_parameters, most_recorded_tensors));
    }
    if (element_count(shape) != 0) {
        model.tensors.push_back({name, shape.empty() ? Shape{1} : shape, total_length(model.tensors)});
    }
    return element_count(shape) != 0;
}

void take_gradients_from(const std::vector<Path>& files, std::size_t workers, RecordedModel& model) {
    std::vector<std::vector<ArraySource>> arrays;
    for (const Path& file : files) {
        std::map<std::string, ArraySource> by_name;
        for (const ArraySource& array : open_array_file(file).floats) {
            if (element_count(array.shape) != 0) {
                by_name[array.name] = array;
            }
        }
        std::vector<ArraySource>& in_order = arrays.emplace_back();
        for (const Tensor& tensor : model.tensors) {
            const auto found = by_name.extract(tensor.name);
            if (found.empty() || (found.mapped().shape.empty() ? Shape{1} : found.mapped().shape) != tensor.shape) {
                throw InputError(Place{file.string()},
                                 fmt::format("it lacks {} of shape {}. Every step must hold the same tensors.",
                                             excerpt(tensor.name), shape_text(tensor.shape)));
            }
            in_order.push_back(std::move(found.mapped()));
        }
        if (!by_name.empty()) {
            throw InputError(Place{file.string()},
                             fmt::format("it holds {}, which the first step lacks.", excerpt(by_name.begin()->first)));
        }
    }
    model.workers = workers;
    model.steps = files.size() / workers;
    model.fingerprint = fmt::format("{} {}", workers, stamp_of(files));
    model.read = [files, arrays = std::move(arrays), workers](std::size_t tensor, std::size_t step, std::size_t worker,
                                                              std::span<float> into) {
        const std::size_t file = (step * workers) + worker;
        read_finite_part(arrays[file][tensor], 0, into, files[file]);
    };
}

RecordedModel open_recorded_model(const GradientFiles& files) {
    const Path& first = files.paths.front();
    const bool is_json = ending_of(first) == ".json";
    const std::vector<Path> manifests = recorder_manifests(is_json ? absolute(first).parent_path() : first);
    const bool is_recording = is_json ? std::ranges::count(manifests, absolute(first)) != 0 : !manifests.empty();
    if ((is_json || is_recording) && (files.paths.size() > 1 || files.stacked)) {
        throw InputError(Place{first.string()},
                         "this describes the whole model, and goes with no other file and no --stacked.");
    }
    RecordedModel model =
        is_recording ? read_recorder_folder(is_json ? manifests.front().parent_path() : first, files.shapes_only)
        : is_json    ? read_shape_list(first)
                     : read_array_files(files);
    model.name = first.string();
    if (files.shapes_only) {
        model.steps = 0;
    }
    cut_large_tensors(model);
    return model;
}

}  // namespace gradwire
