#include "core/data/tables/column.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/numbering.h"
#include "core/data/tables/cell.h"
#include "core/data/tables/limits.h"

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

double checked_number(const TableColumn& column, std::size_t example, const TableCell& cell) {
    if (cell.kind == CellKind::word) {
        refuse_cell(column, example,
                    "a word among numbers. Write a number, or leave the cell empty if its value is missing.");
    }
    const NumberMarks& marks = column.sheet(example).marks();
    const std::optional<double> number = marks.number_in(cell);
    if (!number) {
        refuse_cell(column, example, marks.complaint());
    }
    if (!fits_float32(*number)) {
        refuse_cell(column, example, "which is not a finite float32 number. Correct it, or leave the cell empty.");
    }
    return *number;
}

/// A bare 5 among dollars is $5, but among percentages it could be 5% or 500%.
void check_units(const TableColumn& column, const std::vector<TableCell>& cells) {
    const auto first = std::ranges::find_if(cells, [](const TableCell& cell) { return cell.unit != 0; });
    for (std::size_t example = 0; first != cells.end() && example < cells.size(); ++example) {
        if (const TableCell& cell = cells[example];
            cell.number != 0 && cell.unit != first->unit && (cell.unit != 0 || first->unit == TableCell::percent)) {
            const auto other = static_cast<std::size_t>(first - cells.begin());
            refuse_cell(column, example,
                        fmt::format("but {} at {}. Give the whole column one unit.", excerpt(column.text(other)),
                                    column.place(other).text()));
        }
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
            if (!column.sheet(example).marks().points_are_doubtful()) {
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

bool rises_like_ids(const std::vector<TableCell>& cells, std::size_t train_count) {
    const auto training = std::span(cells).first(train_count);
    return training.size() >= 20 && std::ranges::adjacent_find(training, [](const TableCell& a, const TableCell& b) {
                                        return b.kind != CellKind::whole || b.number <= a.number;
                                    }) == training.end();
}

EncodedColumn encode_numbers(const TableColumn& column, const std::vector<TableCell>& cells,
                             std::vector<std::string>& notes) {
    EncodedColumn encoded;
    encoded.values.reserve(cells.size());
    double sum = 0;
    std::size_t count = 0;
    for (std::size_t example = 0; example < cells.size(); ++example) {
        encoded.values.push_back(checked_number(column, example, cells[example]));
        if (example < column.train_count && !cells[example].is_absent()) {
            sum += encoded.values.back();
            ++count;
        }
    }
    check_units(column, cells);
    encoded.meaning.is_percent = std::ranges::count(cells, TableCell::percent, &TableCell::unit) != 0;
    check_points(column, cells);
    if (rises_like_ids(cells, column.train_count)) {
        notes.push_back(fmt::format(
            "The numbers in {} rise from row to row. If they are ids, list the column in data.ignore.", column.name()));
    }
    encoded.meaning.stand_in = sum / static_cast<double>(count);
    for (std::size_t example = 0; example < cells.size(); ++example) {
        if (cells[example].is_absent()) {
            encoded.values[example] = encoded.meaning.stand_in;
            ++encoded.imputed;
        }
    }
    return encoded;
}

/// "3750 g" and "2007-11-12" have an order, which categories lose.
void note_units_or_dates(const TableColumn& column, const std::vector<std::string>& categories,
                         std::vector<std::string>& notes) {
    const auto begins_with_number = [](const std::string& text) {
        return text.find_first_of("0123456789") == text.find_first_not_of("+-$");
    };
    const auto count = static_cast<std::size_t>(std::ranges::count_if(categories, begins_with_number));
    if (count > few_categories && 2 * count > categories.size()) {
        notes.push_back(fmt::format(
            "Texts such as {} make {} into {} features of 0 or 1. If they are dates or have units, write plain "
            "numbers, or list the column in data.ignore.",
            excerpt(*std::ranges::find_if(categories, begins_with_number)), column.name(), categories.size()));
    }
}

void note_unknown_categories(const TableColumn& column, const std::vector<double>& indices,
                             std::vector<std::string>& notes) {
    if (const auto first = std::ranges::find(indices, EncodedColumn::unknown_category); first != indices.end()) {
        notes.push_back(fmt::format(
            "The features of {} are all 0 in {} whose category no training row has, such as {}.", column.name(),
            counted(static_cast<std::size_t>(std::count(first, indices.end(), *first)), "test row"),
            excerpt(column.text(static_cast<std::size_t>(first - indices.begin())))));
    }
}

EncodedColumn encode_categories(const TableColumn& column, const std::vector<TableCell>& cells,
                                std::vector<std::string>& notes) {
    std::vector<std::string_view> texts;
    std::size_t present = 0;  // In the training rows.
    for (std::size_t example = 0; example < cells.size(); ++example) {
        if (cells[example].kind != CellKind::missing) {
            texts.push_back(column.text(example));
            present += example < column.train_count ? 1 : 0;
        }
    }
    if (present == 0) {
        return left_out(column, "no training row has a value there", notes);
    }
    const Numbering numbering(texts, present);
    std::vector<std::size_t> counts(numbering.names.size());
    for (const std::int32_t number : std::span(numbering.numbers).first(present)) {
        ++counts[static_cast<std::size_t>(number)];
    }
    EncodedColumn encoded;
    std::vector<std::string>& categories = encoded.meaning.categories;
    std::vector<double> indices(counts.size(), EncodedColumn::unknown_category);
    for (std::size_t number = 0; number < counts.size(); ++number) {
        if (counts[number] != 0) {
            indices[number] = static_cast<double>(categories.size());
            categories.push_back(numbering.names[number]);
        }
    }
    if (categories.size() > std::clamp(present / 2, few_categories, table_limits::categories)) {
        return left_out(
            column, fmt::format("its {} different texts in {} training rows look like ids", categories.size(), present),
            notes);
    }
    encoded.meaning.stand_in = indices[static_cast<std::size_t>(std::ranges::max_element(counts) - counts.begin())];
    auto number = numbering.numbers.begin();
    for (const TableCell& cell : cells) {
        const bool is_missing = cell.kind == CellKind::missing;
        encoded.values.push_back(is_missing ? encoded.meaning.stand_in : indices[static_cast<std::size_t>(*number++)]);
        encoded.imputed += is_missing ? 1 : 0;
    }
    note_unknown_categories(column, encoded.values, notes);
    note_units_or_dates(column, categories, notes);
    numbering.note_spellings("categories of " + column.name(), notes);
    return encoded;
}

/// "3750 g" as 3750, if every training row has that unit. A few such texts may as well be categories.
void read_without_unit(const TableColumn& column, std::vector<TableCell>& cells, std::vector<std::string>& notes) {
    std::vector<TableCell> numbers = cells;
    std::set<double> different;
    std::string_view unit;
    for (std::size_t example = 0; example < cells.size(); ++example) {
        const bool is_training = example < column.train_count;
        if (cells[example].is_absent() || (!is_training && different.size() <= few_categories)) {
            continue;
        }
        const std::string_view text = column.text(example);
        const std::size_t end = text.find_last_of("0123456789") + 1;
        const std::string_view own = text.substr(std::min(text.find_first_not_of(' ', end), text.size()));
        numbers[example] = read_cell(text.substr(0, end));
        if (!numbers[example].is_numeric() || (!unit.empty() && own != unit)) {
            if (is_training) {
                return;
            }
            refuse_cell(column, example,
                        fmt::format("but the training rows have numbers of {}. Give the whole column one unit.",
                                    excerpt(unit)));
        }
        unit = own;
        different.insert(numbers[example].number);
    }
    if (different.size() > few_categories) {
        notes.push_back(fmt::format("Read {} as numbers of {}.", column.name(), excerpt(unit)));
        cells = std::move(numbers);
    }
}

EncodedColumn encode_cells(const TableColumn& column, std::vector<std::string>& notes) {
    std::vector<TableCell> cells(column.size());
    for (std::size_t example = 0; example < cells.size(); ++example) {
        cells[example] = read_cell(column.text(example));
    }
    if (std::ranges::none_of(std::span(cells).first(column.train_count), &TableCell::is_numeric)) {
        read_without_unit(column, cells, notes);
    }
    const auto training = std::span(cells).first(column.train_count);
    const auto numbers = static_cast<std::size_t>(std::ranges::count_if(training, &TableCell::is_numeric));
    const auto words = static_cast<std::size_t>(std::ranges::count(training, CellKind::word, &TableCell::kind));
    if (numbers > 0 && words > 0) {
        check_mixed_column(column, training, numbers, words, notes);
    }
    return words == 0 && numbers > 0 ? encode_numbers(column, cells, notes) : encode_categories(column, cells, notes);
}

}  // namespace

EncodedColumn encode_column(const TableColumn& column, std::vector<std::string>& notes) {
    const std::vector<std::string>& names = column.sheets.front().names();
    if (column.index == 0 && !names.empty() && names.front().empty()) {
        return left_out(column, "it has no name, like the row numbers that pandas and R write", notes);
    }
    if (holds_row_numbers(column)) {
        return left_out(column, "it only numbers the rows. Written as 1.0, 2.0 and so on, it would be a feature",
                        notes);
    }
    EncodedColumn encoded = encode_cells(column, notes);
    encoded.meaning.number = column.index + 1;
    encoded.meaning.name = names.empty() ? "" : names[column.index];
    return encoded;
}

}  // namespace gradwire
