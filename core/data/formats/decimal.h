#pragma once

#include <optional>
#include <string_view>

namespace gradwire {

/// The number that the whole text spells, such as "+1", ".5" or "2e-3". One that no double holds is infinite.
std::optional<double> parse_decimal(std::string_view text);

/// False for NaN too.
bool fits_float32(double number);

}  // namespace gradwire
