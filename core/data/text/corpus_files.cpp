#include <fmt/core.h>

#include <algorithm>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/text/corpus.h"

namespace gradwire {
namespace {

/// Or is it, under any of their names.
bool lies_within(const Path& inner, const Path& outer) {
    std::error_code ignored;
    for (Path part = weakly_canonical(inner, ignored); part.has_relative_path(); part = part.parent_path()) {
        if (equivalent(part, outer, ignored)) {
            return true;
        }
    }
    return false;
}

bool has_in_name(const Path& file, std::initializer_list<std::string_view> wanted) {
    std::string words = '.' + lower_case(file.filename().string()) + '.';
    std::ranges::replace_if(words, [](char letter) { return letter == '_' || letter == '-'; }, '.');
    return std::ranges::any_of(wanted, [&](std::string_view word) { return words.find(word) != std::string::npos; });
}

bool is_named_train(const Path& file) { return has_in_name(file, {".train."}); }
bool is_named_test(const Path& file) { return !is_named_train(file) && has_in_name(file, {".test."}); }
bool is_named_validation(const Path& file) {
    return !is_named_train(file) && has_in_name(file, {".val.", ".valid.", ".validation."});
}

/// Among many files, such as those of a program, the words are there by chance.
bool has_own_split(const std::vector<Path>& files) {
    const auto trained = std::ranges::count_if(files, is_named_train);
    const auto held_out =
        std::ranges::count_if(files, is_named_test) + std::ranges::count_if(files, is_named_validation);
    return trained != 0 && held_out != 0 && std::ssize(files) - trained - held_out <= 4;
}

void add_files_at(const Path& path, std::vector<Path>& files) {
    for (const Path& entry : files_at(path)) {
        const std::string stem = lower_case(without_gz(entry).stem().string());
        if (std::error_code ignored; is_folder(entry) && !is_symlink(entry, ignored)) {
            add_files_at(entry, files);
        } else if (!is_folder(entry) && !is_also_unpacked(entry) && stem != "readme" && stem != "license" &&
                   stem != "licence") {
            files.push_back(entry);
        }
    }
}

}  // namespace

std::vector<Path> corpus_files(const Settings& data, const std::string& key) {
    if (!data.has(key) || !is_folder(data.text(key))) {
        return data.has(key) ? std::vector<Path>{data.text(key)} : std::vector<Path>{};
    }
    std::vector<Path> files;
    add_files_at(data.text(key), files);
    if (key == "path" && has_own_split(files)) {
        files = filtered(files, is_named_train);
    }
    if (std::ranges::any_of(files, holds_tokens) && !std::ranges::all_of(files, holds_tokens)) {
        data.refuse(key,
                    fmt::format("a folder with both tokens ({}) and text ({}). Name one file, or move the others away.",
                                one_line(std::ranges::find_if(files, holds_tokens)->filename().string()),
                                one_line(std::ranges::find_if_not(files, holds_tokens)->filename().string())));
    }
    if (const std::string other = key == "path" ? "test_path" : "path";
        data.has(other) && !lies_within(data.text(key), data.text(other))) {
        std::erase_if(files, [&](const Path& file) { return lies_within(file, data.text(other)); });
    }
    data.refuse_if(files.empty(), key, "a folder without text files.");
    return files;
}

Path own_test_file(const Settings& data) {
    std::vector<Path> files;
    if (data.has("path") && is_folder(data.text("path"))) {
        add_files_at(data.text("path"), files);
    }
    if (!has_own_split(files)) {
        return {};
    }
    return *std::ranges::find_if(files,
                                 std::ranges::any_of(files, is_named_test) ? is_named_test : is_named_validation);
}

std::string owner_of(const Settings& data, const Path& file) {
    return (is_folder(data.text("path")) ? *file.lexically_relative(data.text("path")).begin() : file.filename())
        .string();
}

}  // namespace gradwire
