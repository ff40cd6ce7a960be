#include "core/data/table_cell.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "core/formats/decimal.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

constexpr std::array<std::string_view, 10> missing_words{"",    "?",    "na",   "n/a",  "n.a.",
                                                         "nan", "-nan", "null", "#n/a", "<na>"};
constexpr std::array<std::string_view, 7> dash_words{"-", "--", "–", "—", ".", "none", "missing"};
constexpr std::array<std::string_view, 13> number_ornaments{",", " ", "\u00A0", "\u202F", "'", "’", "%",
                                                            "$", "€", "£",      "¥",      "(", ")"};

std::string with_replaced(std::string text, std::string_view part, std::string_view replacement) {
    for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at)) {
        text.replace(at, part.size(), replacement);
    }
    return text;
}

}  // namespace

bool could_group_thousands(std::string_view number) {
    number.remove_prefix(number.starts_with('-') || number.starts_with('+') ? 1 : 0);
    const std::size_t mark = number.find_first_of(",.");
    return mark >= 1 && mark <= 3 && number.size() == mark + 4 && number.front() != '0' &&
           number.find_first_not_of("0123456789,.") == std::string_view::npos;
}

TableCell read_cell(std::string_view text) {
    if (const auto number = parse_decimal(text); number && !std::isnan(*number)) {
        return {text.find('.') == std::string_view::npos ? CellKind::whole : CellKind::decimal_point, *number};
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
    if (bare.find_first_of("0123456789") == std::string::npos) {
        return {CellKind::word};
    }
    if (constexpr std::string_view minus = "−"; bare.starts_with(minus)) {
        return read_cell(bare.replace(0, minus.size(), "-"));
    }
    if (const auto number = parse_decimal(with_replaced(bare, ",", "."))) {
        return {could_group_thousands(bare) ? CellKind::doubtful_comma : CellKind::decimal_comma, *number};
    }
    for (const std::string_view ornament : number_ornaments) {
        bare = with_replaced(std::move(bare), ornament, "");
    }
    return {parse_decimal(bare) ? CellKind::formatted_number : CellKind::word};
}

}  // namespace gradwire
