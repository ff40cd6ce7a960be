#include "core/data/table_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <unordered_set>

#include "core/data/table_cell.h"
#include "core/data/table_limits.h"
#include "core/formats/decimal.h"
#include "core/formats/text_file.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

/// Up to this many different values can be categories, whatever they look like.
constexpr std::size_t few_categories = 10;

[[noreturn]] void refuse_cell(const TableColumn& column, std::size_t example, const std::string& reason) {
    throw InputError(column.place(example), fmt::format("{} has {}, {}", column.sheet(example).describe(column.index),
                                                        excerpt(column.text(example)), reason));
}

EncodedColumn left_out(const TableColumn& column, const std::string& reason, std::vector<std::string>& notes) {
    notes.push_back(fmt::format("Left out {}: {}.", column.name(), reason));
    return {};
}

/// A mixed column is categories ("2", "4", "more"), unless its words look like slips among measurements.
void check_mixed_column(const TableColumn& column, std::span<const TableCell> cells, std::size_t numbers,
                        std::size_t words, std::vector<std::string>& notes) {
    std::set<std::string_view> different_numbers;
    std::set<std::string_view> different_words;
    for (std::size_t example = 0; example < cells.size(); ++example) {
        if (!cells[example].is_absent()) {
            (cells[example].is_numeric() ? different_numbers : different_words).insert(column.text(example));
        }
    }
    const auto first =
        static_cast<std::size_t>(std::ranges::find(cells, CellKind::word, &TableCell::kind) - cells.begin());
    const bool words_are_rare = (words == 1 && numbers > 1) || 20 * words <= numbers + words;
    if (words_are_rare || (different_numbers.size() > few_categories && different_words.size() <= 3)) {
        refuse_cell(column, first,
                    fmt::format("a word among {}. Write a number, or leave the cell empty if its value is missing. If "
                                "the numbers are categories, put a letter before each.",
                                counted(numbers, "number")));
    }
    notes.push_back(fmt::format("{}: {} has both numbers and words such as {}, so all count as text.",
                                column.place(first).text(), column.name(), excerpt(column.text(first))));
}

void check_number(const TableColumn& column, std::size_t example, const TableCell& cell) {
    const bool has_decimal_commas = column.sheet(example).has_decimal_commas();
    if (cell.kind == CellKind::word) {
        refuse_cell(column, example,
                    "a word among numbers. Write a number, or leave the cell empty if its value is missing.");
    }
    if (cell.kind == CellKind::formatted_number) {
        refuse_cell(column, example, "a formatted number. Write it without units or thousands separators.");
    }
    if (cell.kind == CellKind::doubtful_comma && !has_decimal_commas) {
        refuse_cell(column, example,
                    "whose comma could mark decimals or thousands. Write a decimal point, or leave the comma out.");
    }
    if (cell.kind == CellKind::decimal_point && has_decimal_commas) {
        refuse_cell(column, example,
                    "but other numbers in the file have decimal commas. Use one decimal mark throughout, and no "
                    "thousands separators.");
    }
    if (!fits_float32(cell.number)) {
        refuse_cell(column, example, "which is not a finite float32 number. Correct it, or leave the cell empty.");
    }
}

/// "1.578" among numbers like "812". If every number has such a point, both readings differ only by a factor.
void check_points(const TableColumn& column, const std::vector<TableCell>& cells) {
    std::optional<std::size_t> doubtful;
    double largest_whole = 0;
    for (std::size_t example = 0; example < cells.size(); ++example) {
        if (cells[example].kind == CellKind::whole) {
            largest_whole = std::max(largest_whole, std::abs(cells[example].number));
        } else if (cells[example].kind == CellKind::decimal_point) {
            if (!column.sheet(example).points_could_group_thousands()) {
                return;
            }
            doubtful = doubtful.value_or(example);
        }
    }
    if (doubtful && largest_whole > 0 && largest_whole < 1000) {
        refuse_cell(column, *doubtful,
                    "whose point could mark decimals or thousands. Leave the points out, or if they are decimal, add a "
                    "0 to this number.");
    }
}

bool rises_like_row_numbers(const std::vector<TableCell>& cells, std::size_t train_count) {
    const auto training = std::span(cells).first(train_count);
    return training.size() >= 20 && std::ranges::adjacent_find(training, [](const TableCell& a, const TableCell& b) {
                                        return b.kind != CellKind::whole || b.number <= a.number;
                                    }) == training.end();
}

EncodedColumn encode_numbers(const TableColumn& column, const std::vector<TableCell>& cells,
                             std::vector<std::string>& notes) {
    double sum = 0;
    std::size_t count = 0;
    for (std::size_t example = 0; example < cells.size(); ++example) {
        check_number(column, example, cells[example]);
        if (example < column.train_count && !cells[example].is_absent()) {
            sum += cells[example].number;
            ++count;
        }
    }
    check_points(column, cells);
    if (count == 0) {
        return left_out(column, "no training row has a value there", notes);
    }
    if (rises_like_row_numbers(cells, column.train_count)) {
        notes.push_back(fmt::format(
            "The numbers in {} rise from row to row. If they are ids, list the column in data.ignore.", column.name()));
    }
    EncodedColumn encoded{.features = 1};
    encoded.values.reserve(cells.size());
    for (const TableCell& cell : cells) {
        encoded.values.push_back(static_cast<float>(cell.is_absent() ? sum / static_cast<double>(count) : cell.number));
        encoded.imputed += cell.is_absent() ? 1 : 0;
    }
    return encoded;
}

/// "3750 g" and "2007-11-12" have an order, which categories lose.
void note_units_or_dates(const TableColumn& column, const std::map<std::string_view, std::size_t>& categories,
                         std::vector<std::string>& notes) {
    const auto begins_with_number = [](const auto& entry) {
        return entry.first.find_first_of("0123456789") == entry.first.find_first_not_of("+-$");
    };
    const auto count = static_cast<std::size_t>(std::ranges::count_if(categories, begins_with_number));
    if (count > few_categories && 2 * count > categories.size()) {
        notes.push_back(fmt::format(
            "Texts such as {} make {} into {} features of 0 or 1. If they are dates or have units, write plain "
            "numbers, or list the column in data.ignore.",
            excerpt(std::ranges::find_if(categories, begins_with_number)->first), column.name(), categories.size()));
    }
}

EncodedColumn encode_categories(const TableColumn& column, const std::vector<TableCell>& cells,
                                std::vector<std::string>& notes) {
    std::map<std::string_view, std::size_t> counts;
    std::size_t present = 0;
    for (std::size_t example = 0; example < column.train_count; ++example) {
        if (cells[example].kind != CellKind::missing) {
            ++counts[column.text(example)];
            ++present;
        }
    }
    if (counts.empty()) {
        return left_out(column, "no training row has a value there", notes);
    }
    if (counts.size() > std::clamp(present / 2, few_categories, table_limits::categories)) {
        return left_out(
            column,
            fmt::format(
                "its {} different texts in {} training rows look like ids. If they are, list the column in data.ignore",
                counts.size(), present),
            notes);
    }
    std::map<std::string_view, float> index_of;
    for (const auto& [text, count] : counts) {
        index_of.emplace(text, static_cast<float>(index_of.size()));
    }
    const std::string_view commonest =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;

    EncodedColumn encoded{.features = counts.size(), .is_one_hot = true};
    std::vector<std::size_t> unknown;
    for (std::size_t example = 0; example < cells.size(); ++example) {
        const bool is_missing = cells[example].kind == CellKind::missing;
        const auto found = index_of.find(is_missing ? commonest : column.text(example));
        if (found == index_of.end()) {
            unknown.push_back(example);
        }
        encoded.values.push_back(found == index_of.end() ? EncodedColumn::unknown_category : found->second);
        encoded.imputed += is_missing ? 1 : 0;
    }
    if (!unknown.empty()) {
        notes.push_back(
            fmt::format("The features of {} are all 0 in {} whose category no training row has, such as {}.",
                        column.name(), counted(unknown.size(), "test row"), excerpt(column.text(unknown.front()))));
    }
    note_units_or_dates(column, counts, notes);
    note_similar_spellings(column, notes);
    return encoded;
}

}  // namespace

EncodedColumn encode_column(const TableColumn& column, std::vector<std::string>& notes) {
    const std::vector<std::string>& names = column.sheets.front().names();
    if (column.index == 0 && !names.empty() && names.front().empty()) {
        return left_out(column, "it has no name, like the row numbers that pandas and R write", notes);
    }
    std::vector<TableCell> cells(column.size());
    for (std::size_t example = 0; example < cells.size(); ++example) {
        cells[example] = read_cell(column.text(example));
    }
    const auto training = std::span(cells).first(column.train_count);
    const auto numbers = static_cast<std::size_t>(std::ranges::count_if(training, &TableCell::is_numeric));
    const auto words = static_cast<std::size_t>(std::ranges::count(training, CellKind::word, &TableCell::kind));
    if (numbers > 0 && words > 0) {
        check_mixed_column(column, training, numbers, words, notes);
    }
    return words == 0 && numbers > 0 ? encode_numbers(column, cells, notes) : encode_categories(column, cells, notes);
}

void note_similar_spellings(const TableColumn& column, std::vector<std::string>& notes) {
    std::unordered_set<std::string_view> seen;
    std::map<std::string, std::size_t> first_by_key;
    for (std::size_t example = 0; example < column.size(); ++example) {
        const std::string_view text = column.text(example);
        if (!seen.insert(text).second || read_cell(text).kind != CellKind::word) {
            continue;
        }
        const auto [first, is_new] =
            first_by_key.emplace(case_folded(text.substr(0, text.find_last_not_of('.') + 1)), example);
        if (!is_new) {
            notes.push_back(
                fmt::format("{}: {} in {} counts as different from {} at {}. If they mean the same, spell them alike.",
                            column.place(example).text(), excerpt(text), column.name(),
                            excerpt(column.text(first->second)), column.place(first->second).text()));
            return;
        }
    }
}

}  // namespace gradwire
