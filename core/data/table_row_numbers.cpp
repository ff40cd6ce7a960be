#include <algorithm>
#include <array>

#include "core/data/table_column.h"

namespace gradwire {
namespace {

/// In fewer rows, a measurement may be 1, 2, 3 by chance.
constexpr std::size_t fewest_counted_rows = 20;

bool is_named_as_id(const std::string& name) {
    constexpr std::array<std::string_view, 14> keys{"id",  "#",     "no",        "no.",    "nr",  "idx",  "index",
                                                    "row", "rowid", "rownumber", "rownum", "sno", "s.no", "unnamed:0"};
    constexpr std::array<std::string_view, 4> endings{"Id", "ID", "_id", " id"};
    return std::ranges::count(keys, column_key(name)) != 0 ||
           std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

/// Sorted. Empty unless all are plain whole numbers, and different.
std::vector<double> different_whole_numbers(const Sheet& sheet, std::size_t column) {
    std::vector<double> numbers;
    for (std::size_t row = 0; row < sheet.rows(); ++row) {
        const TableCell cell = read_cell(sheet.cell(row, column));
        if (cell.kind != CellKind::whole || cell.unit != 0) {
            return {};
        }
        numbers.push_back(cell.number);
    }
    std::ranges::sort(numbers);
    return std::ranges::adjacent_find(numbers) == numbers.end() ? numbers : std::vector<double>{};
}

bool count_from_0_or_1(const std::vector<double>& sorted) {
    return sorted.size() >= fewest_counted_rows && (sorted.front() == 0 || sorted.front() == 1) &&
           std::ranges::adjacent_find(sorted, [](double a, double b) { return b != a + 1; }) == sorted.end();
}

}  // namespace

bool holds_row_numbers(const TableColumn& column) {
    std::vector<double> all;
    bool one_file_counts = false;
    for (const Sheet& sheet : column.sheets) {
        const std::vector<double> numbers = different_whole_numbers(sheet, column.index);
        if (numbers.empty()) {
            return false;
        }
        one_file_counts = one_file_counts || count_from_0_or_1(numbers);
        all.insert(all.end(), numbers.begin(), numbers.end());
    }
    std::ranges::sort(all);
    const std::vector<std::string>& names = column.sheets.front().names();
    return one_file_counts || count_from_0_or_1(all) ||
           (all.size() >= fewest_counted_rows && !names.empty() && is_named_as_id(names[column.index]));
}

}  // namespace gradwire
