#include "core/data/tables/cell.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

constexpr std::array<std::string_view, 10> missing_words{"",    "?",    "na",   "n/a",  "n.a.",
                                                         "nan", "-nan", "null", "#n/a", "<na>"};
constexpr std::array<std::string_view, 7> dash_words{"-", "--", "–", "—", ".", "none", "missing"};
/// TableCell::unit counts these from 1.
constexpr std::array<std::string_view, 6> unit_signs{"%", "$", "£", "¥", "₹", "€"};
/// These separate thousands and nothing else.
constexpr std::array<std::string_view, 4> thousands_gaps{"\u00A0", "\u202F", "'", "’"};

std::string with_replaced(std::string text, std::string_view part, std::string_view replacement) {
    for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at)) {
        text.replace(at, part.size(), replacement);
    }
    return text;
}

/// "1,234,567", or as in India "12,34,567".
bool groups_thousands(std::string_view digits, char mark) {
    const std::size_t first = digits.find(mark);
    if (first < 1 || first > 3 || digits.front() == '0' ||
        digits.find_first_not_of(std::string("0123456789") + mark) != std::string_view::npos) {
        return false;
    }
    for (digits.remove_prefix(first + 1); digits.find(mark) == 2 || digits.find(mark) == 3;) {
        digits.remove_prefix(digits.find(mark) + 1);
    }
    return digits.size() == 3 && digits.find(mark) == std::string_view::npos;
}

/// Removes `part`, and the spaces that follow or precede it, from either end.
bool strip_either_end(std::string_view& text, std::string_view part) {
    const bool begins = text.starts_with(part);
    if (!begins && !text.ends_with(part)) {
        return false;
    }
    text = stripped(text.substr(begins ? part.size() : 0, text.size() - part.size()), " ");
    return true;
}

/// Digits with `decimal` as their decimal mark, and any other mark between thousands.
std::optional<double> parse_with_mark(std::string_view digits, char decimal) {
    const std::string_view whole = digits.substr(0, digits.find(decimal));
    std::string plain(whole);
    if (const std::size_t mark = whole.find_first_of(",. "); mark != std::string_view::npos) {
        if (!groups_thousands(whole, whole[mark])) {
            return std::nullopt;
        }
        std::erase(plain, whole[mark]);
    }
    return parse_decimal(plain +
                         (whole.size() < digits.size() ? '.' + std::string(digits.substr(whole.size() + 1)) : ""));
}

/// Without a sign or unit.
TableCell read_digits(std::string_view digits) {
    const std::optional<double> by_point = parse_with_mark(digits, '.');
    const std::optional<double> by_comma = parse_with_mark(digits, ',');
    const bool has_point = digits.find('.') != std::string_view::npos;
    const bool has_comma = digits.find(',') != std::string_view::npos;
    if (by_point && by_comma && has_comma) {
        return {.kind = CellKind::doubtful_comma, .number = *by_comma};
    }
    if (by_point) {
        return {has_point || has_comma ? CellKind::decimal_point : CellKind::whole, has_point && by_comma, has_comma, 0,
                *by_point};
    }
    // Points alone, as in 10.100.200.201, are more often an address or a version.
    return by_comma && has_comma ? TableCell{CellKind::decimal_comma, false, has_point, 0, *by_comma}
                                 : TableCell{CellKind::word};
}

/// "-$5", "$-5", "12 %", and as accountants write what is negative, "(1,234.50)".
TableCell read_formatted(std::string text) {
    for (const std::string_view gap : thousands_gaps) {
        text = with_replaced(std::move(text), gap, " ");
    }
    text = with_replaced(std::move(text), "−", "-");
    std::string_view rest = text;
    bool is_negative = false;
    const auto take_sign = [&] {
        const bool is_enclosed = rest.starts_with('(') && rest.ends_with(')');
        if (!is_negative && (is_enclosed || rest.starts_with('-') || rest.starts_with('+'))) {
            is_negative = !rest.starts_with('+');
            rest = rest.substr(1, rest.size() - (is_enclosed ? 2 : 1));
        }
    };
    take_sign();
    std::uint8_t unit = 0;
    for (std::size_t sign = 0; sign < unit_signs.size() && unit == 0; ++sign) {
        unit = static_cast<std::uint8_t>(strip_either_end(rest, unit_signs.at(sign)) ? sign + 1 : 0);
    }
    take_sign();
    TableCell cell = rest.starts_with('-') ? TableCell{CellKind::word} : read_digits(rest);
    if (cell.kind == CellKind::doubtful_comma && unit > TableCell::percent && unit_signs.at(unit - 1U) != "€") {
        cell = {CellKind::decimal_point, false, true, 0, cell.grouped_number()};  // Those countries write points.
    }
    if (text.starts_with('(') && cell.kind == CellKind::decimal_comma && !cell.is_grouped && unit == 0) {
        return {CellKind::word};  // A pair, such as (3,1).
    }
    cell.unit = unit;
    cell.number = (is_negative ? -cell.number : cell.number) / (unit == TableCell::percent ? 100 : 1);
    return cell;
}

}  // namespace

double TableCell::grouped_number() const {
    const double factor = unit == percent ? 100 : 1;
    return std::round(1000 * factor * number) / factor;
}

TableCell read_cell(std::string_view text) {
    if (const auto number = parse_decimal(text); number && !std::isnan(*number)) {
        const bool has_point = text.find('.') != std::string_view::npos;
        text.remove_prefix(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
        const bool may_group = text.size() > 4 && text[text.size() - 4] == '.' && groups_thousands(text, '.');
        return {
            .kind = has_point ? CellKind::decimal_point : CellKind::whole, .may_group = may_group, .number = *number};
    }
    if (text.size() > 64) {
        return {CellKind::word};
    }
    std::string bare = lower_case(text);
    if (std::ranges::count(missing_words, bare) != 0) {
        return {CellKind::missing};
    }
    if (std::ranges::count(dash_words, bare) != 0) {
        return {CellKind::dash};
    }
    return bare.find_first_of("0123456789") == std::string::npos ? TableCell{CellKind::word}
                                                                 : read_formatted(std::move(bare));
}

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
