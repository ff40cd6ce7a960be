#include "core/data/number_marks.h"

#include <algorithm>

namespace gradwire {

NumberMarks::NumberMarks(const CsvRows& cells, std::span<const std::uint32_t> rows,
                         std::span<const std::size_t> columns)
    : is_comma_separated_(cells.separator() == ',') {
    for (const std::size_t column : columns) {
        bool shows_commas = false;
        bool groups_by_points = false;
        for (const std::uint32_t row : rows) {
            const std::string_view text = cells.cell(row, column);
            if (text.find(',') != std::string_view::npos ||
                (!has_decimal_points_ && text.find('.') != std::string_view::npos)) {
                const TableCell cell = read_cell(text);
                has_decimal_points_ = has_decimal_points_ || (cell.kind == CellKind::decimal_point && !cell.may_group);
                shows_commas = shows_commas || cell.kind == CellKind::decimal_comma;
                groups_by_points = groups_by_points || (cell.kind == CellKind::decimal_comma && cell.is_grouped);
            }
        }
        const auto has_word = [&](std::uint32_t row) {
            return read_cell(cells.cell(row, column)).kind == CellKind::word;
        };
        if (shows_commas && std::ranges::none_of(rows, has_word)) {  // Among words, "1,2" may be a list.
            has_decimal_commas_ = true;
            points_group_thousands_ = points_group_thousands_ || groups_by_points;
        }
    }
}

std::optional<double> NumberMarks::number_in(const TableCell& cell) const {
    if (cell.kind == CellKind::doubtful_comma && !has_decimal_commas_) {
        return has_decimal_points_ ? std::optional(cell.grouped_number()) : std::nullopt;
    }
    if (cell.kind == CellKind::decimal_point && has_decimal_commas_) {
        return cell.may_group && points_group_thousands_ ? std::optional(cell.grouped_number()) : std::nullopt;
    }
    return cell.number;
}

const char* NumberMarks::complaint() const {
    return has_decimal_commas_
               ? "but other numbers in the file have decimal commas. Use one decimal mark throughout."
               : "whose comma could mark decimals or thousands. Write a decimal point, or leave the comma out.";
}

}  // namespace gradwire
