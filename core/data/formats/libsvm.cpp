#include "core/data/formats/libsvm.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/data/formats/decimal.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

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

LibsvmRow libsvm_row(const std::vector<std::string_view>& words, const Path& path, std::size_t line,
                     std::size_t highest_index) {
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
        if (pair->index > static_cast<double>(highest_index)) {
            throw fault(fmt::format("the index in {} is over the limit of {}. Keep fewer features, and renumber them.",
                                    excerpt(word), highest_index));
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

std::vector<LibsvmRow> parse_libsvm(std::string_view text, const Path& path, std::size_t highest_index) {
    std::vector<LibsvmRow> rows;
    for (std::size_t line = 1; !text.empty(); ++line) {
        if (const std::vector<std::string_view> words = libsvm_words(take_line(text)); !words.empty()) {
            rows.push_back(libsvm_row(words, path, line, highest_index));
        }
    }
    return rows;
}

}  // namespace gradwire
