#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/data/formats/text_file.h"
#include "core/data/tables/examples.h"
#include "core/data/tables/limits.h"
#include "core/data/tables/table.h"

namespace gradwire {
namespace {

struct LibsvmEntry {
    std::uint32_t index = 0;  ///< As written.
    double value = 0;
};

struct LibsvmRow {
    std::size_t line = 0;
    std::string label;
    std::vector<LibsvmEntry> entries;  ///< By rising index.
};

struct WrittenPair {
    double index;
    double value;
};

/// The words before any comment, less the query id that ranking data has.
std::vector<std::string_view> libsvm_words(std::string_view line) {
    line = line.substr(0, line.find('#'));
    std::vector<std::string_view> words;
    for (std::size_t begin = line.find_first_not_of(" \t"); begin != std::string_view::npos;) {
        const std::size_t end = line.find_first_of(" \t", begin);
        if (const std::string_view word = line.substr(begin, end - begin); !word.starts_with("qid:")) {
            words.push_back(word);
        }
        begin = line.find_first_not_of(" \t", end);
    }
    return words;
}

std::optional<WrittenPair> written_pair(std::string_view word) {
    const std::size_t colon = word.find_first_not_of("0123456789");
    if (colon == std::string_view::npos || word[colon] != ':') {
        return std::nullopt;
    }
    const std::optional<double> index = parse_decimal(word.substr(0, colon));
    const std::optional<double> value = parse_decimal(word.substr(colon + 1));
    return index && value ? std::optional(WrittenPair{*index, *value}) : std::nullopt;
}

bool is_pair_with_either_decimal_mark(std::string_view word) {
    std::string with_point(word);
    std::ranges::replace(with_point, ',', '.');
    return written_pair(with_point).has_value();
}

/// A row with a word as its label, or with decimal commas, which no CSV file would have either.
bool is_misspelt_libsvm(std::string_view line, std::span<const std::string_view> words) {
    return words.size() > 2 && line.find('\t') == std::string_view::npos &&
           words.front().find_first_of(",;|") == std::string_view::npos &&
           std::ranges::all_of(words.subspan(1), is_pair_with_either_decimal_mark);
}

LibsvmRow libsvm_row(const std::vector<std::string_view>& words, const Path& path, std::size_t line) {
    const auto fault = [&](const std::string& cause) { return InputError(line_place(path, line), cause); };
    if (!std::isfinite(parse_decimal(words.front()).value_or(NAN))) {
        throw fault(fmt::format("this LIBSVM row begins with {}. Begin it with one number, its class.",
                                excerpt(words.front())));
    }
    LibsvmRow row{line, std::string(words.front())};
    row.entries.reserve(words.size() - 1);
    for (const std::string_view word : std::span(words).subspan(1)) {
        const std::optional<WrittenPair> pair = written_pair(word);
        if (!pair && is_pair_with_either_decimal_mark(word)) {
            throw fault(fmt::format("the LIBSVM feature {} has a decimal comma. Write a point.", excerpt(word)));
        }
        if (!pair) {
            throw fault(fmt::format("{} is not a LIBSVM feature. Write INDEX:VALUE, such as 3:0.5.", excerpt(word)));
        }
        if (pair->index > static_cast<double>(table_limits::features)) {
            throw fault(fmt::format("the index in {} is over the limit of {}. Keep fewer features, and renumber them.",
                                    excerpt(word), table_limits::features));
        }
        if (!fits_float32(pair->value)) {
            throw fault(fmt::format(
                "the value in {} is not a finite float32 number. Correct it, or leave it out for 0.", excerpt(word)));
        }
        row.entries.push_back({static_cast<std::uint32_t>(pair->index), pair->value});
    }
    std::ranges::sort(row.entries, {}, &LibsvmEntry::index);
    if (const auto twice = std::ranges::adjacent_find(row.entries, {}, &LibsvmEntry::index);
        twice != row.entries.end()) {
        throw fault(fmt::format("index {} appears twice in this row. Keep one of its values.", twice->index));
    }
    return row;
}

std::vector<LibsvmRow> parse_libsvm(std::string_view text, const Path& path) {
    std::vector<LibsvmRow> rows;
    for (std::size_t line = 1; !text.empty(); ++line) {
        if (const std::vector<std::string_view> words = libsvm_words(take_line(text)); !words.empty()) {
            rows.push_back(libsvm_row(words, path, line));
        }
    }
    return rows;
}

}  // namespace

bool looks_like_libsvm(std::string_view text) {
    std::size_t fitting = 0;
    std::size_t other = 0;
    while (!text.empty() && fitting + other < 100) {
        const std::string_view line = take_line(text);
        const std::vector<std::string_view> words = libsvm_words(line);
        if (words.empty() || (words.size() == 1 && parse_decimal(words.front()))) {  // A bare label says nothing.
            continue;
        }
        // A faulty row counts too, so that the LIBSVM reader names its fault. "7,Monday 10:30" does not.
        const bool has_label = words.front().find_first_not_of("0123456789+-.,:e") == std::string_view::npos;
        const auto pairs = std::ranges::count_if(words, [](auto word) { return written_pair(word).has_value(); });
        ++((has_label && 2 * pairs >= std::ssize(words)) || is_misspelt_libsvm(line, words) ? fitting : other);
    }
    return fitting > 0 && fitting >= other;
}

void fill_from_libsvm(const Settings& data, const std::vector<TableFile>& files, Dataset& table) {
    for (const char* key : {"label", "client", "ignore", "header"}) {
        if (data.has(key) && !data.is(key, "auto") && !data.is(key, "no")) {
            data.refuse(key,
                        "but a LIBSVM file has no columns or header, and its label comes first. Leave the key out.");
        }
    }
    std::vector<std::vector<LibsvmRow>> rows;
    std::vector<TableExample> examples;
    std::size_t first_index = 1;
    std::size_t end_index = 1;
    for (std::size_t file = 0; file < files.size(); ++file) {
        rows.push_back(parse_libsvm(files[file].text, files[file].path));
        for (std::size_t index = 0; index < rows[file].size(); ++index) {
            const LibsvmRow& row = rows[file][index];
            examples.push_back({file, index, row.label, files[file].client});
            if (row.entries.empty()) {
                continue;
            }
            end_index = std::max(end_index, row.entries.back().index + std::size_t{1});
            if (row.entries.front().index < first_index) {
                first_index = 0;
                table.notes.push_back(fmt::format("{}: this row has index 0, so indices count from 0 in every file.",
                                                  line_place(files[file].path, row.line).text()));
            }
        }
    }
    table.train_count = put_test_examples_last(data, files, examples);
    table.extent = row_extent(data, examples.size(), end_index - first_index);
    narrow_features(table, examples.size(), [&](std::size_t example, std::span<double> row) {
        for (const LibsvmEntry& entry : rows[examples[example].file][examples[example].row].entries) {
            row[entry.index - first_index] = entry.value;
        }
    });
    classify_examples(data, examples, "the LIBSVM label", table);
}

}  // namespace gradwire
