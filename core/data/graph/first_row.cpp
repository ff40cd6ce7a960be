#include "core/data/graph/first_row.h"

#include <algorithm>
#include <unordered_map>

#include "core/data/formats/text_file.h"
#include "core/data/graph/column_names.h"
#include "core/data/tables/cell.h"

namespace gradwire {
namespace {

/// The rows below the first, without its repeats: joined files repeat their header.
class RowsBelow {
public:
    RowsBelow(const Sheet& sheet, const NameIndex& known) : sheet_(sheet), known_(known) {
        for (std::size_t row = 1; row < sheet.rows(); ++row) {
            if (all_columns([&](std::size_t column) { return sheet.cell(row, column) == sheet.cell(0, column); })) {
                continue;
            }
            rows_.push_back(row);
            for (std::size_t column = 0; column < sheet.columns(); ++column) {
                ++counts_[sheet.cell(row, column)];
            }
        }
    }

    [[nodiscard]] bool contain(std::string_view text) const { return counts_.contains(text) || known_.contains(text); }

    [[nodiscard]] bool are_numbers(std::size_t column) const {
        const auto numbers = std::ranges::count_if(
            rows_, [&](std::size_t row) { return read_cell(sheet_.cell(row, column)).is_numeric(); });
        return !rows_.empty() && 10 * static_cast<std::size_t>(numbers) >= 9 * rows_.size();
    }

    /// Good–Turing: a row of nothing but new names is about as likely as the rows whose names all appear once.
    [[nodiscard]] double chance_of_new_row() const {
        const auto lone = std::ranges::count_if(rows_, [&](std::size_t row) {
            return all_columns([&](std::size_t column) {
                return counts_.at(sheet_.cell(row, column)) == 1 && !known_.contains(sheet_.cell(row, column));
            });
        });
        return static_cast<double>(lone + 1) / static_cast<double>(rows_.size() + 1);
    }

private:
    template <class Test>
    [[nodiscard]] bool all_columns(const Test& test) const {
        std::size_t column = 0;
        while (column < sheet_.columns() && test(column)) {
            ++column;
        }
        return column == sheet_.columns();
    }

    const Sheet& sheet_;
    const NameIndex& known_;
    std::vector<std::size_t> rows_;
    std::unordered_map<std::string_view, std::size_t> counts_;
};

/// Counts of the first row's cells.
struct FirstCells {
    std::size_t all = 0;
    std::size_t usual_names = 0;
    std::size_t words = 0;
    std::size_t words_that_recur = 0;
    std::size_t words_above_numbers = 0;
    std::size_t own_positions = 0;  ///< pandas names unnamed columns 0, 1, 2 …
};

FirstCells count_first_cells(const Settings& data, const Sheet& sheet, const RowsBelow& below) {
    Value::List chosen = data.list("columns");
    if (data.has("label")) {
        chosen.push_back(data.value("label"));
    }
    FirstCells cells;
    // The column of row numbers that pandas and R write has no name.
    for (std::size_t column = sheet.cell(0, 0).empty() ? 1 : 0; column < sheet.columns(); ++column) {
        const std::string_view text = sheet.cell(0, column);
        cells.own_positions += text == std::to_string(cells.all++) ? 1 : 0;
        if (read_cell(text).kind != CellKind::word) {
            continue;
        }
        const bool is_chosen = std::ranges::any_of(
            chosen, [&](const Value& name) { return case_folded(name.text()) == case_folded(text); });
        ++cells.words;
        cells.usual_names += is_chosen || usual_meaning(text) != ColumnMeaning::unknown ? 1 : 0;
        cells.words_that_recur += below.contain(text) ? 1 : 0;
        cells.words_above_numbers += below.are_numbers(column) ? 1 : 0;
    }
    return cells;
}

}  // namespace

HeaderVerdict judge_row_above_ids(const Settings& data, const Sheet& sheet, const NameIndex& known) {
    const RowsBelow below(sheet, known);
    const FirstCells cells = count_first_cells(data, sheet, below);
    if (cells.own_positions == cells.all) {
        const bool has_row_numbers = cells.all < sheet.columns();
        return {.is_header = has_row_numbers, .is_plain = has_row_numbers};
    }
    if (cells.usual_names == cells.all) {
        return {.is_header = true, .is_plain = cells.words_that_recur == 0};
    }
    if (cells.words_that_recur > 0) {
        return {.is_header = false, .is_plain = cells.usual_names < 2 && cells.words_above_numbers == 0};
    }
    if (cells.words < cells.all) {
        return {.is_header = cells.usual_names >= 2,
                .is_plain = cells.usual_names < 2 && cells.words_above_numbers == 0};
    }
    if (cells.words_above_numbers > 0) {
        return {.is_header = true, .is_plain = cells.usual_names > 0 || cells.words_above_numbers > 1};
    }
    return {.is_header = 2 * cells.usual_names >= cells.all || below.chance_of_new_row() < 0.1, .is_plain = false};
}

}  // namespace gradwire
