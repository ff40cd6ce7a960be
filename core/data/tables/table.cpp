#include "core/data/tables/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/tables/limits.h"

namespace gradwire {
namespace {

const std::vector<std::string> table_extensions{".csv", ".tsv", ".data", ".txt", ".libsvm", ".svm"};

bool is_named_like_table(const Path& file) {
    const Path path = without_gz(file);
    const std::string stem = lower_case(path.stem().string());
    return !is_also_unpacked(file) && std::ranges::count(table_extensions, ending_of(path)) != 0 && stem != "readme" &&
           stem != "license" && stem != "licence";
}

/// Sorted, and without the file that `other_key` names: a test file may lie beside the clients' files.
std::vector<Path> table_paths(const Settings& data, const std::string& key, const std::string& other_key,
                              std::vector<std::string>& notes) {
    const Path given = data.text(key);
    if (!is_folder(given)) {
        return {given};
    }
    std::error_code problem;
    std::vector<Path> tables;
    std::vector<std::string> others;
    for (const Path& path : folder_entries(data, key)) {
        const std::string name = path.filename().string();
        if (name.starts_with('.') || (data.has(other_key) && equivalent(path, data.text(other_key), problem))) {
            continue;
        }
        if (is_named_like_table(path) && !is_folder(path)) {
            tables.push_back(path);
        } else {
            others.push_back(name);
        }
    }
    if (tables.empty()) {
        data.refuse(key, fmt::format("a folder without tables. Name one file, or end the tables' names in {}.",
                                     alternatives(table_extensions)));
    }
    if (!others.empty()) {
        notes.push_back(fmt::format("{}: not read, as not named like a table: {}.", given.string(), first_few(others)));
    }
    return tables;
}

void name_clients_after_files(std::vector<TableFile>& files) {
    std::map<std::string, Path> taken;
    for (TableFile& file : files) {
        file.client = without_gz(file.path).stem().string();
        if (const auto [first, is_new] = taken.emplace(file.client, file.path); !is_new && !file.is_test) {
            throw InputError(Place{file.path.string()},
                             fmt::format("this file and {} would both be the client {}. Rename or remove one.",
                                         first->second.filename().string(), excerpt(file.client)));
        }
    }
}

void check_table_size(const TableFile& last, std::size_t bytes) {
    if (bytes > table_limits::bytes) {
        throw InputError(Place{last.path.string()},
                         fmt::format("with this file the table has {}, but the limit is {}. Keep a sample of the rows.",
                                     bytes_text(static_cast<double>(bytes)), bytes_text(table_limits::bytes)));
    }
}

/// Reads the files that data.path and then data.test_path name, either of which may be a folder.
std::vector<TableFile> read_table_files(const Settings& data, std::vector<std::string>& notes) {
    std::vector<TableFile> files;
    for (const Path& path : table_paths(data, "path", "test_path", notes)) {
        files.push_back({path});
    }
    if (data.has("test_path")) {
        if (std::error_code ignored; equivalent(Path(data.text("path")), data.text("test_path"), ignored)) {
            notes.emplace_back(
                "data.test_path is the same as data.path, so test scores are those of the training rows. Leave it out "
                "to hold out a fifth.");
        }
        for (const Path& path : table_paths(data, "test_path", "path", notes)) {
            files.push_back({path, true});
        }
    }
    if (is_folder(data.text("path"))) {
        name_clients_after_files(files);
    }
    std::size_t stored_bytes = 0;
    for (const TableFile& file : files) {
        check_table_size(file, stored_bytes += InputFile(file.path).size());
    }
    std::size_t unpacked_bytes = 0;
    for (TableFile& file : files) {
        file.text = read_text_file(file.path);
        check_table_size(file, unpacked_bytes += file.text.size());
        if (file.text.find_first_not_of(" \t\n") == std::string::npos) {
            throw InputError(Place{file.path.string()}, "the file is empty. Export or copy the table again.");
        }
    }
    return files;
}

}  // namespace

std::vector<Path> folder_entries(const Settings& data, const std::string& key) {
    std::error_code problem;
    std::vector<Path> paths(std::filesystem::directory_iterator(data.text(key), problem), {});
    if (problem) {
        data.refuse(key, fmt::format("which cannot be read: {}.", problem.message()));
    }
    std::ranges::sort(paths);
    return paths;
}

Dataset load_table(const Settings& data) {
    Dataset table;
    const std::vector<TableFile> files = read_table_files(data, table.notes);
    // One such file decides, because another may hold only labels, which fit both formats.
    if (data.is("format", "libsvm") ||
        (!data.is("format", "csv") && std::ranges::any_of(files, looks_like_libsvm, &TableFile::text))) {
        fill_from_libsvm(data, files, table);
    } else {
        fill_from_csv(data, files, table);
    }
    return table;
}

}  // namespace gradwire
