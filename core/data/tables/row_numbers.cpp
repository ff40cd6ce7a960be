#include <algorithm>
#include <array>

#include "core/base/support/text.h"
#include "core/data/tables/column.h"

namespace gradwire {
namespace {

/// In fewer rows, a measurement may be 1, 2, 3 by chance.
constexpr std::size_t fewest_counted_rows = 20;

bool is_named_as_id(const std::string& name) {
    constexpr std::array<std::string_view, 14> keys{"id",  "#",     "no",        "no.",    "nr",  "idx",  "index",
                                                    "row", "rowid", "rownumber", "rownum", "sno", "s.no", "unnamed:0"};
    const std::size_t length = name.size();
    const bool ends_in_word_id = length > 2 && lower_case(name).ends_with("id") &&
                                 (std::string_view("_ -.").find(name[length - 3]) != std::string_view::npos ||
                                  (name[length - 2] == 'I' && name[length - 3] >= 'a' && name[length - 3] <= 'z'));
    return std::ranges::count(keys, column_key(name)) != 0 || ends_in_word_id;
}

/// Empty unless all are plain whole numbers.
std::vector<double> whole_numbers_in(const Sheet& sheet, std::size_t column) {
    std::vector<double> numbers;
    for (std::size_t row = 0; row < sheet.rows(); ++row) {
        // As "1,200" or "12.", but not as "12.0".
        std::string digits(sheet.cell(row, column));
        std::erase(digits, sheet.marks().has_decimal_commas() ? ' ' : ',');
        const TableCell cell =
            read_cell(std::string_view(digits).substr(0, digits.size() - (digits.ends_with('.') ? 1 : 0)));
        if (cell.kind != CellKind::whole || cell.unit != 0) {
            return {};
        }
        numbers.push_back(cell.number);
    }
    return numbers;
}

bool count_from_0_or_1(const std::vector<double>& numbers) {
    return numbers.size() >= fewest_counted_rows && (numbers.front() == 0 || numbers.front() == 1) &&
           std::ranges::adjacent_find(numbers, [](double a, double b) { return b != a + 1; }) == numbers.end();
}

}  // namespace

bool holds_row_numbers(const TableColumn& column) {
    const std::vector<std::string>& names = column.sheets.front().names();
    bool are_ids = !names.empty() && is_named_as_id(names[column.index]);
    std::vector<double> all;
    for (const Sheet& sheet : column.sheets) {
        std::vector<double> numbers = whole_numbers_in(sheet, column.index);
        if (numbers.empty() || count_from_0_or_1(numbers)) {
            return !numbers.empty();
        }
        all.insert(all.end(), numbers.begin(), numbers.end());
        std::ranges::sort(numbers);
        are_ids = are_ids && std::ranges::adjacent_find(numbers) == numbers.end();
    }
    return count_from_0_or_1(all) || (are_ids && all.size() >= fewest_counted_rows);
}

}  // namespace gradwire
