#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/data/formats/csv.h"

namespace gradwire {

/// What a CSV cell holds, as far as its own text can tell.
enum class CellKind : std::uint8_t {
    missing,         ///< Empty, "?", "NA"
    dash,            ///< "-", "None": missing among numbers, but a category among words
    whole,           ///< "12", "1e3"
    decimal_point,   ///< "1.5", "1,234.5", "1,234,567"
    decimal_comma,   ///< "1,5", "1.234,5"
    doubtful_comma,  ///< "1,234"
    word,
};

struct TableCell {
    CellKind kind = CellKind::missing;
    bool may_group = false;   ///< Its one point could separate thousands, as in "1.234".
    bool is_grouped = false;  ///< Its thousands are separated by the mark that is not its decimal one.
    std::uint8_t unit = 0;    ///< 0, or a number for its percent or currency sign.
    double number = 0;        ///< With a doubtful mark taken as decimal. "12%" is 0.12.

    static constexpr std::uint8_t percent = 1;

    [[nodiscard]] bool is_absent() const { return kind == CellKind::missing || kind == CellKind::dash; }
    [[nodiscard]] bool is_numeric() const { return !is_absent() && kind != CellKind::word; }
    /// With that mark taken as separating thousands.
    [[nodiscard]] double grouped_number() const;
};

TableCell read_cell(std::string_view text);

/// What a file's unmistakable numbers say of its points and commas.
class NumberMarks {
public:
    NumberMarks() = default;
    NumberMarks(const CsvRows& cells, std::span<const std::uint32_t> rows, std::span<const std::size_t> columns);

    [[nodiscard]] bool has_decimal_commas() const { return has_decimal_commas_; }
    /// Whether nothing shows what the point in "1.234" means.
    [[nodiscard]] bool points_are_doubtful() const {
        return !is_comma_separated_ && !has_decimal_points_ && !has_decimal_commas_;
    }

    /// Of a numeric cell. Empty if its marks are doubtful, or at odds with the file's.
    [[nodiscard]] std::optional<double> number_in(const TableCell& cell) const;
    /// Why that is empty, to follow a quotation of the cell.
    [[nodiscard]] const char* complaint() const;

private:
    bool is_comma_separated_ = false;
    bool has_decimal_commas_ = false;
    bool has_decimal_points_ = false;
    bool points_group_thousands_ = false;
};

}  // namespace gradwire
