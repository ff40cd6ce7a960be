#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/data/arrays/array_data.h"
#include "core/data/formats/text_file.h"
#include "core/data/tables/limits.h"

namespace gradwire {
namespace {

/// FEMNIST's rows of this many numbers are images.
constexpr Extent leaf_image{28, 28, 1};

bool is_named_as_json(const Path& file) { return ending_of(without_gz(file)) == ".json"; }

std::vector<Path> json_files_at(const Path& path) {
    const auto is_wanted = [&](const Path& file) {
        return file == path || (is_named_as_json(file) && !is_also_unpacked(file));
    };
    return is_there(path) ? filtered(files_at(path), is_wanted) : std::vector<Path>{};
}

nlohmann::json parse_leaf_file(const Path& file) {
    try {
        return nlohmann::json::parse(read_unpacked(file));
    } catch (const nlohmann::json::exception& error) {
        const std::string cause = error.what();  // After the library's "[json.exception.…] ".
        throw InputError(Place{file.string()},
                         "its JSON is damaged: " + one_line(cause.substr(cause.find(' ') + 1, 300)));
    }
}

void add_leaf_example(const nlohmann::json& x, const nlohmann::json& y, const Place& place, LabelledArray& into) {
    const auto is_value = [](const nlohmann::json& value) {
        return value.is_number() && fits_float32(value.get<double>());
    };
    if (!x.is_array() || x.empty() || !std::ranges::all_of(x, is_value)) {
        throw InputError(place, "its x must be a list of numbers, as in LEAF's FEMNIST and synthetic sets.");
    }
    if (!y.is_number() && !(y.is_string() && !y.get_ref<const std::string&>().empty())) {
        throw InputError(place, "its y must be a number or a text, which names its class.");
    }
    if (into.labels.empty()) {
        into.extent = x.size() == leaf_image.size() ? leaf_image : Extent{1, 1, x.size()};
    } else if (x.size() != into.extent.size()) {
        throw InputError(place, fmt::format("its x has {}, but the examples before it have {}.",
                                            counted(x.size(), "number"), into.extent.size()));
    }
    std::ranges::transform(x, std::back_inserter(into.features),
                           [](const nlohmann::json& value) { return value.get<double>(); });
    into.labels.push_back(y.is_string() ? y.get<std::string>() : y.dump());
}

LabelledArray read_leaf_file(const Path& file) {
    const nlohmann::json document = parse_leaf_file(file);
    LabelledArray array{{file.string()}};
    if (!document.contains("user_data") || !document.at("user_data").is_object()) {
        throw InputError(array.place,
                         R"(JSON data must have LEAF's form: {"user_data": {"NAME": {"x": [[0.5, 1]], "y": [0]}}}.)");
    }
    for (const auto& [user, examples] : document.at("user_data").items()) {
        const std::string whose = fmt::format("{}, user {}", file.string(), excerpt(user));
        const auto has_list = [&own = examples](const char* key) {
            return own.contains(key) && own.at(key).is_array();
        };
        if (user.empty() || !has_list("x") || !has_list("y") || examples.at("x").size() != examples.at("y").size()) {
            throw InputError(Place{whose}, "it must have a name, and lists x and y of one length.");
        }
        for (std::size_t i = 0; i < examples.at("x").size(); ++i) {
            add_leaf_example(examples.at("x")[i], examples.at("y")[i], {fmt::format("{}, example {}", whose, i + 1)},
                             array);
            array.clients.push_back(user);
        }
    }
    return array;
}

}  // namespace

bool holds_json(const Path& path) {
    if (!is_folder(path)) {
        return is_named_as_json(path);
    }
    // Tables and recordings often have a description in JSON beside them.
    const std::vector<Path> files = json_files_at(path);
    return !json_files_at(path / "train").empty() ||
           (!files.empty() && read_unpacked(files.front(), 0).find(R"("user)") != std::string::npos);
}

ArrayParts read_leaf_parts(const Path& path, const Settings& data) {
    data.refuse_if(data.has("label"), "label", "but LEAF's labels are always in y. Leave the key out.");
    ArrayParts parts{.label_source = "y"};
    std::size_t values = 0;
    const auto read_into = [&](std::vector<LabelledArray>& part, const Path& place) {
        for (const Path& file : json_files_at(place)) {
            LabelledArray array = read_leaf_file(file);
            values += array.features.size();
            if (values > table_limits::values) {
                throw InputError(array.place, fmt::format("with this file there are more than {} values, which is the "
                                                          "limit. Keep fewer files.",
                                                          table_limits::values));
            }
            if (!array.labels.empty()) {
                part.push_back(std::move(array));
            }
        }
    };
    const bool has_folders = !json_files_at(path / "train").empty();
    read_into(parts.training, has_folders ? path / "train" : path);
    if (has_folders) {
        read_into(parts.test, path / "test");
    }
    if (parts.training.empty()) {
        throw InputError(Place{path.string()}, "there are no examples in JSON here.");
    }
    return parts;
}

}  // namespace gradwire
