#include "core/base/settings/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

struct Unit {
    std::string_view name;
    double size;
};

constexpr std::array<Unit, 5> bit_rates{
    {{"Tbit/s", 1e12}, {"Gbit/s", 1e9}, {"Mbit/s", 1e6}, {"kbit/s", 1e3}, {"bit/s", 1}}};
constexpr std::array<Unit, 4> times{{{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}}};

std::optional<double> size_of(std::span<const Unit> units, std::string_view name) {
    const auto unit =
        std::ranges::find(units, lower_case(name), [](const Unit& known) { return lower_case(known.name); });
    return unit == units.end() ? std::nullopt : std::optional(unit->size);
}

std::optional<double> bandwidth_unit(std::string_view name) {
    // Case alone tells bytes from bits, so "mb/s" and "MBPS", typed without care for it, are not guessed at.
    static constexpr std::array<Unit, 6> endings{
        {{"B/s", 8}, {"Bps", 8}, {"bps", 1}, {"b/s", 1}, {"bit", 1}, {"bits/s", 1}}};
    for (const Unit& ending : endings) {
        if (name.ends_with(ending.name) && (ending.name != "b/s" || name != lower_case(name) || name == "kb/s")) {
            const auto prefix = name.substr(0, name.size() - ending.name.size());
            const auto size = size_of(bit_rates, std::string(prefix) + "bit/s");
            return size ? std::optional(*size * ending.size) : std::nullopt;
        }
    }
    return size_of(bit_rates, name);
}

}  // namespace

std::optional<double> parse_quantity(std::string_view text, Dimension dimension) {
    const auto trim = [&] {
        text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
        text = text.substr(0, text.find_last_not_of(' ') + 1);
    };
    trim();
    double amount = 0;
    const auto [rest, problem] = std::from_chars(text.begin(), text.end(), amount);
    text = {rest, text.end()};
    trim();
    const auto unit = dimension == Dimension::bandwidth ? bandwidth_unit(text)
                                                        : size_of(times, text == "µs" || text == "μs" ? "us" : text);
    if (problem != std::errc{} || !unit || !std::isfinite(amount * *unit)) {
        return std::nullopt;
    }
    return amount * *unit;
}

std::string quantity_text(double amount, Dimension dimension) {
    const std::span<const Unit> units = dimension == Dimension::bandwidth ? std::span<const Unit>(bit_rates) : times;
    const auto fits = [&](const Unit& unit) { return amount == 0 || amount >= unit.size * (1 - 1e-13); };
    const Unit& unit = *std::find_if(units.begin(), units.end() - 1, fits);
    return fmt::format("{:.12g} {}", amount / unit.size, unit.name);
}

}  // namespace gradwire
