#include "core/data/formats/decimal.h"

#include <charconv>
#include <cmath>
#include <limits>

namespace gradwire {

std::optional<double> parse_decimal(std::string_view text) {
    text.remove_prefix(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
    double number = HUGE_VAL;
    const auto [rest, problem] = std::from_chars(text.begin(), text.end(), number);
    if (problem == std::errc::invalid_argument || rest != text.end()) {
        return std::nullopt;
    }
    const bool underflows = problem == std::errc::result_out_of_range && text.find('-', 1) != std::string_view::npos;
    return underflows ? 0 : number;
}

bool fits_float32(double number) { return std::abs(number) <= std::numeric_limits<float>::max(); }

}  // namespace gradwire
