#include "core/data/formats/array_file.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/data/formats/float_type.h"

namespace gradwire {
namespace {

/// The format's own limit.
constexpr std::size_t longest_json = 100'000'000;

Shape sizes_of(const InputFile& file, const Entry& tensor, const std::string& key) {
    const Value* field = tensor.value.find(key);
    const Value::List* list = field == nullptr ? nullptr : field->as<Value::List>();
    Shape sizes;
    for (const Value& item : list == nullptr ? Value::List{{}} : *list) {
        const auto* size = item.as<std::int64_t>();
        if (size == nullptr || *size < 0) {
            file.refuse(fmt::format("its header gives no valid {} for {}.", key, one_line(tensor.key)));
        }
        sizes.push_back(static_cast<std::size_t>(*size));
    }
    return sizes;
}

std::string type_name(const Entry& tensor) {
    const Value* name = tensor.value.find("dtype");
    return name == nullptr ? "none" : name->text();
}

const std::map<std::string, FloatType> float_types{{"F16", FloatType::float16},
                                                   {"BF16", FloatType::bfloat16},
                                                   {"F32", FloatType::float32},
                                                   {"F64", FloatType::float64}};

Value size_list(const Shape& sizes) { return {transformed(sizes, Value::whole)}; }

/// With where the values begin.
std::pair<Value, std::size_t> read_safetensors_header(const InputFile& file) {
    std::uint64_t header_length = 0;
    if (file.size() > sizeof header_length) {
        file.read(0, std::as_writable_bytes(std::span(&header_length, 1)));
    }
    if (header_length == 0 || header_length > longest_json || file.read_text(8, 1) != "{") {
        file.refuse(
            "this is not a safetensors file. Write it with safetensors.torch.save_file(model.state_dict(), name).");
    }
    return {parse_json(file.read_text(8, header_length), file.place()), 8 + header_length};
}

/// torch.compile may have wrapped any module, but DistributedDataParallel only the whole.
std::string without_wrappers(std::string name) {
    constexpr std::string_view compiled = "_orig_mod.";
    constexpr std::string_view distributed = "module.";
    for (std::size_t at = name.find(compiled); at != std::string::npos; at = name.find(compiled)) {
        name.erase(at, compiled.size());
    }
    while (name.starts_with(distributed)) {
        name.erase(0, distributed.size());
    }
    return name;
}

}  // namespace

ArrayFile open_safetensors(const Path& path) {
    const InputFile file(path);
    const auto [header, data_start] = read_safetensors_header(file);
    std::size_t unclaimed = file.size() - data_start;  // So that overlapping tensors cannot multiply the memory.
    ArrayFile found;
    for (const Entry& tensor : *header.as<Value::Table>()) {
        if (tensor.key == "__metadata__" || tensor.key.ends_with("num_batches_tracked")) {
            continue;
        }
        if (!float_types.contains(type_name(tensor))) {
            found.others.push_back({tensor.key, type_name(tensor)});
            continue;
        }
        const FloatType type = float_types.at(type_name(tensor));
        const Shape shape = sizes_of(file, tensor, "shape");
        const Shape offsets = sizes_of(file, tensor, "data_offsets");
        const std::size_t bytes = saturating_product(element_count(shape), size_of(type));
        if (offsets.size() != 2 || bytes > unclaimed || offsets[0] + bytes != offsets[1]) {
            file.refuse(fmt::format("the shape {} of {} does not fit its place in the file. Was it copied whole?",
                                    shape_text(shape), one_line(tensor.key)));
        }
        unclaimed -= bytes;
        found.types.push_back(type);
        found.floats.push_back(
            {tensor.key, shape,
             [path, type, start = data_start + offsets[0]](std::size_t first, std::span<float> into) {
                 const InputFile values(path);
                 const auto read = [&](std::size_t done, std::span<std::byte> bytes) {
                     values.read(start + ((first + done) * size_of(type)), bytes);
                 };
                 read_floats(read, type, into);
             }});
    }
    return found;
}

SavedWeights read_safetensors(const Path& path) {
    const ArrayFile file = open_safetensors(path);
    if (!file.others.empty()) {
        throw InputError(Place{path.string()},
                         fmt::format("{} has type {}, but must be F16, BF16, F32 or F64.",
                                     one_line(file.others.front().name), one_line(file.others.front().type)));
    }
    SavedWeights saved;
    std::set<std::string> names;
    for (const ArraySource& source : file.floats) {
        saved.arrays.push_back(source.whole());
        saved.arrays.back().name = without_wrappers(source.name);
        if (!names.insert(saved.arrays.back().name).second) {
            throw InputError(Place{path.string()}, fmt::format("it holds {} twice, under different prefixes. Keep one.",
                                                               one_line(saved.arrays.back().name)));
        }
    }
    const Value header = read_safetensors_header(InputFile(path)).first;
    if (const Value* metadata = header.find("__metadata__");
        metadata != nullptr && metadata->find("gradwire") != nullptr) {
        saved.description = parse_json(metadata->find("gradwire")->text(), Place{path.string()});
    }
    return saved;
}

bool write_safetensors(const Path& path, const std::vector<NamedArray>& arrays, const std::string& description) {
    Value::Table entries;
    std::size_t offset = 0;
    for (const NamedArray& array : arrays) {
        const std::size_t end = offset + (array.values.size() * sizeof(float));
        entries.push_back({array.name,
                           {Value::Table{{"dtype", {std::string("F32")}},
                                         {"shape", size_list(array.shape)},
                                         {"data_offsets", size_list({offset, end})}}}});
        offset = end;
    }
    if (!description.empty()) {
        // Hugging Face's loaders refuse metadata that names no format.
        entries.push_back(
            {"__metadata__", {Value::Table{{"format", {std::string("pt")}}, {"gradwire", {description}}}}});
    }
    std::string header = to_json({std::move(entries)}, false);
    if (header.size() > longest_json && !description.empty()) {
        write_safetensors(path, arrays);
        return false;
    }
    header.resize(round_up(header.size(), 8), ' ');
    const std::uint64_t header_length = header.size();
    OutputFile file(path);
    file.write(std::as_bytes(std::span(&header_length, 1)));
    file.write(header);
    for (const NamedArray& array : arrays) {
        file.write(std::as_bytes(std::span(array.values)));
    }
    file.commit();
    return true;
}

}  // namespace gradwire
