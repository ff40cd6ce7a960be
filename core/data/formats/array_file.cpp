#include "core/data/formats/array_file.h"

#include <optional>

#include "core/data/formats/npy.h"

namespace gradwire {
namespace {

bool file_begins_with(const Path& path, std::string_view start) {
    const InputFile file(path);
    return file.read_text(0, std::min(file.size(), start.size())) == start;
}

/// Keeps only the array that was read last open, with whatever that holds in memory.
struct OpenNpz {
    NpzFile file;
    std::string name;
    std::optional<NpyReader> array;

    const NpyReader& operator[](const std::string& wanted) {
        if (!array || name != wanted) {
            name = wanted;
            array.reset();
            return array.emplace(file.open(wanted));
        }
        return *array;
    }
};

ArrayFile open_npz(const Path& path) {
    const auto npz = std::make_shared<OpenNpz>(OpenNpz{NpzFile(path)});
    ArrayFile found;
    for (const std::string& name : npz->file.names()) {
        if (const NpyReader& array = (*npz)[name]; array.holds_floats()) {
            found.types.push_back(array.float_type());
            found.floats.push_back({name, array.shape(), [npz, name](std::size_t first, std::span<float> into) {
                                        (*npz)[name].read(first, into);
                                    }});
        } else {
            found.others.push_back({name, array.type()});
        }
    }
    return found;
}

}  // namespace

bool is_npy_file(const Path& path) {
    std::error_code ignored;
    return is_regular_file(path, ignored) && file_begins_with(path, "\x93NUMPY");
}

ArrayFile open_array_file(const Path& path) {
    if (file_begins_with(path, "PK\x03\x04") || path.extension() == ".npz") {
        return open_npz(path);
    }
    if (!is_npy_file(path) && path.extension() != ".npy") {
        return open_safetensors(path);
    }
    const auto array = std::make_shared<const NpyReader>(path);
    ArrayFile found{.types = {array->float_type()}};
    found.floats.push_back(
        {"tensor", array->shape(), [array](std::size_t first, std::span<float> into) { array->read(first, into); }});
    return found;
}

}  // namespace gradwire
