#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gradwire {

enum class Dimension : std::uint8_t {
    bandwidth,  ///< In bits per second.
    time,       ///< In seconds.
};

/// Reads "100 Mbit/s", "10Gbps", "1.5 GB/s" or "50 us". Empty if the unit is missing, unknown or ambiguous ("mb/s").
std::optional<double> parse_quantity(std::string_view text, Dimension dimension);

/// The one spelling that all equal quantities share.
std::string quantity_text(double amount, Dimension dimension);

}  // namespace gradwire
