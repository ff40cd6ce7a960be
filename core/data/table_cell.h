#pragma once

#include <cstdint>
#include <string_view>

namespace gradwire {

/// What a CSV cell holds, as far as its own text can tell.
enum class CellKind : std::uint8_t {
    missing,           ///< Empty, "?", "NA"
    dash,              ///< "-", "None": missing among numbers, but a category among words
    whole,             ///< "12", "1e3"
    decimal_point,     ///< "1.5"
    decimal_comma,     ///< "1,5"
    doubtful_comma,    ///< "1,234"
    formatted_number,  ///< "$5", "12%", "1,234.5"
    word,
};

struct TableCell {
    CellKind kind = CellKind::missing;
    double number = 0;  ///< With any comma taken as decimal.

    [[nodiscard]] bool is_absent() const { return kind == CellKind::missing || kind == CellKind::dash; }
    [[nodiscard]] bool is_numeric() const { return !is_absent() && kind != CellKind::word; }
};

TableCell read_cell(std::string_view text);

/// Of a number with one comma or point: true for "1,234" and "1.234", but not for "1.23" or "0.234".
bool could_group_thousands(std::string_view number);

}  // namespace gradwire
