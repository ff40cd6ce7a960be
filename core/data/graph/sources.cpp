#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/graph/parts.h"
#include "core/data/tables/table.h"

namespace gradwire {
namespace {

/// Of a file such as train.txt. A gzipped one counts too, unless it was unpacked.
std::optional<std::size_t> part_named_by(const Path& file) {
    const std::map<std::string, std::size_t> part_of{{"train", 0},      {"val", 1}, {"valid", 1},
                                                     {"validation", 1}, {"dev", 1}, {"test", 2}};
    const Path path = without_gz(file);
    const std::string extension = ending_of(path);
    const auto part = part_of.find(lower_case(path.stem().string()));
    if (is_also_unpacked(file) || part == part_of.end() ||
        (extension != ".txt" && extension != ".tsv" && extension != ".csv")) {
        return std::nullopt;
    }
    return part->second;
}

void note_skipped_part(const Settings& data, const Path& path, std::vector<std::string>& notes) {
    const std::string name = lower_case(path.filename().string());
    const auto begins_name = [&](const char* start) { return name.starts_with(start); };
    const auto names_it = [&](const char* key) {
        std::error_code ignored;
        return data.has(key) && equivalent(path, Path(data.text(key)), ignored);
    };
    if (std::ranges::any_of(std::array{"train", "test", "val", "dev"}, begins_name) && !names_it("test_path") &&
        !names_it("validation_path")) {
        notes.push_back(
            fmt::format("{}: not read, as parts have names such as train.txt, valid.txt and test.txt.", path.string()));
    }
}

PartFiles files_named_after_parts(const Settings& data, std::vector<std::string>& notes) {
    PartFiles files;
    for (const Path& path : folder_entries(data, "path")) {
        const std::optional<std::size_t> part = part_named_by(path);
        if (!part) {
            note_skipped_part(data, path, notes);
            continue;
        }
        Path& file = files[*part];
        if (!file.empty()) {
            data.refuse("path", fmt::format("a folder with both {} and {}. Remove one, or name the files one by one.",
                                            file.filename().string(), path.filename().string()));
        }
        file = path;
    }
    data.refuse_if(files[0].empty(), "path",
                   "a folder without train.txt, train.tsv or train.csv. Name the file of triples itself.");
    return files;
}

void check_one_validation_set(const Settings& data, const PartFiles& files) {
    if (!files[1].empty() && data.has("validation") && data.real("validation") > 0) {
        data.refuse("validation",
                    fmt::format("but {} is the validation set already. Remove one of the two.", files[1].string()));
    }
}

}  // namespace

bool names_built_in_set(const Settings& data, const std::string& name) {
    if (!data.has("name")) {
        if (!data.has("path")) {
            throw InputError(data.place_of("path"),
                             fmt::format("there is no data. Set data.path, or data.name = \"{}\".", name));
        }
        return false;
    }
    if (!data.is("name", name)) {
        data.refuse("name", fmt::format("which does not suit this model. Choose \"{}\", or set data.path.", name));
    }
    for (const char* key : {"path", "test_path", "validation_path", "labels_path", "columns", "label"}) {
        if (data.has(key)) {
            data.refuse(key, fmt::format("but \"{}\" reads none of your files. Remove this key or data.name.", name));
        }
    }
    return true;
}

Path file_named_by(const Settings& data, const std::string& key) {
    if (!data.has(key)) {
        return {};
    }
    Path path = data.text(key);
    if (path.empty() || is_folder(path)) {
        data.refuse(key, "which is not a file. Name the file itself.");
    }
    return path;
}

PartFiles part_files(const Settings& data, const std::string& train_key) {
    PartFiles files{file_named_by(data, train_key), file_named_by(data, "validation_path"),
                    file_named_by(data, "test_path")};
    check_one_validation_set(data, files);
    return files;
}

PartFiles part_files_or_folder(const Settings& data, std::vector<std::string>& notes) {
    if (!is_folder(data.text("path"))) {
        return part_files(data, "path");
    }
    const PartFiles found = files_named_after_parts(data, notes);
    PartFiles files{Path(), file_named_by(data, "validation_path"), file_named_by(data, "test_path")};
    for (std::size_t part = 0; part < files.size(); ++part) {
        if (files[part].empty()) {
            files[part] = found[part];
        } else if (!found[part].empty() && found[part] != files[part]) {
            notes.push_back(
                fmt::format("{}: not read, as {} takes its place.", found[part].string(), files[part].string()));
        }
    }
    check_one_validation_set(data, files);
    return files;
}

}  // namespace gradwire
