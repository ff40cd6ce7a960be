#include <algorithm>
#include <map>

#include "core/base/support/lists.h"
#include "core/data/tables/cell.h"
#include "core/data/tables/sheet.h"

namespace gradwire {
namespace {

constexpr std::size_t header_sample_rows = 1000;

struct HeaderEvidence {
    std::size_t numbers = 0;
    std::size_t words_above_numbers = 0;
    std::size_t words_that_recur = 0;
    double chance_of_new_words = 1;  ///< That a row of data has a new word wherever the first row has one.
};

void weigh_column(const CsvRows& cells, std::size_t first, std::span<const std::uint32_t> below, std::size_t column,
                  HeaderEvidence& evidence) {
    const std::string_view top = cells.cell(first, column);
    if (const TableCell cell = read_cell(top); cell.kind != CellKind::word) {
        evidence.numbers += cell.is_numeric() ? 1 : 0;
        return;
    }
    std::size_t numbers = 0;
    std::size_t words = 0;
    std::map<std::string_view, std::size_t> counts;
    for (const std::uint32_t row : below) {
        const TableCell cell = read_cell(cells.cell(row, column));
        numbers += cell.is_numeric() ? 1 : 0;
        words += cell.kind == CellKind::word ? 1 : 0;
        ++counts[cells.cell(row, column)];
    }
    if (counts.contains(top)) {
        ++evidence.words_that_recur;
    } else if (numbers > words) {
        ++evidence.words_above_numbers;
    } else {  // Good–Turing: a new value is about as likely as those that appear once.
        const auto once = std::ranges::count_if(counts, [](const auto& entry) { return entry.second == 1; });
        evidence.chance_of_new_words *= static_cast<double>(once + 1) / static_cast<double>(below.size() + 1);
    }
}

/// pandas names unnamed columns 0, 1, 2 …
bool numbers_its_columns(const CsvRows& cells, std::size_t row, std::size_t width) {
    const std::size_t skipped = cells.cell(row, 0).empty() ? 1 : 0;
    const auto is_named_so = [&](std::size_t number) {
        return cells.cell(row, skipped + number) == std::to_string(number);
    };
    return width > 2 && std::ranges::all_of(indices_below(width - skipped), is_named_so);
}

}  // namespace

FirstRow judge_first_row(const CsvRows& cells, std::span<const std::uint32_t> rows, std::size_t width) {
    const auto sample = rows.first(std::min(rows.size(), header_sample_rows));
    // Joined files repeat their header.
    const auto differs = [&](std::uint32_t row) { return !cells.rows_are_equal(rows.front(), row, width); };
    const auto below = filtered(std::vector(sample.begin(), sample.end()), differs);
    HeaderEvidence evidence;
    for (std::size_t column = 0; column < width; ++column) {
        weigh_column(cells, rows.front(), below, column, evidence);
    }
    if (evidence.words_above_numbers > 0) {
        const bool is_clear = evidence.numbers == 0 && evidence.words_above_numbers > evidence.words_that_recur;
        return is_clear ? FirstRow::names : FirstRow::unclear;
    }
    if (below.size() + 1 < sample.size()) {  // The row recurs, and only numbers or words seen below make that data.
        return evidence.numbers + evidence.words_that_recur > 0 ? FirstRow::data : FirstRow::unclear;
    }
    if (evidence.words_that_recur > 0) {
        const bool is_clear = evidence.numbers > 0 || evidence.chance_of_new_words > 0.001;
        return is_clear ? FirstRow::data : FirstRow::unclear;
    }
    if (evidence.numbers > 0) {
        const bool is_clear = evidence.chance_of_new_words > 0.1 && !numbers_its_columns(cells, rows.front(), width);
        return is_clear ? FirstRow::data : FirstRow::unclear;
    }
    return evidence.chance_of_new_words < 0.05 || rows.size() == 1 ? FirstRow::names : FirstRow::unclear;
}

}  // namespace gradwire
