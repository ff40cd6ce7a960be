#include "core/base/support/text.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace gradwire {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

std::string three_digits(double value, std::string_view unit) {
    const int decimals = static_cast<int>(value < 9.995) + static_cast<int>(value < 99.95);
    return fmt::format("{:.{}f} {}", value, decimals, unit);
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lowered(text);
    for (char& letter : lowered) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return lowered;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    return fmt::to_string(fmt::join(parts, separator));
}

std::string alternatives(const std::vector<std::string>& parts, std::string_view conjunction) {
    if (parts.size() < 2) {
        return join(parts, "");
    }
    return fmt::format("{} {} {}", fmt::join(parts.begin(), parts.end() - 1, ", "), conjunction, parts.back());
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
    const std::string lowered = lower_case(word.substr(0, 100));
    const auto best = std::ranges::min_element(
        candidates, {}, [&](const std::string& candidate) { return edit_distance(lowered, candidate); });
    return best == candidates.end() ? std::string() : *best;
}

std::string counted(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string bytes_text(double bytes) {
    if (bytes < 999.5) {
        return fmt::format("{:.0f} B", bytes);
    }
    constexpr std::array units{"kB", "MB", "GB", "TB", "PB"};
    std::size_t unit = 0;
    for (bytes /= 1000; bytes >= 999.5 && unit + 1 < units.size(); ++unit) {
        bytes /= 1000;
    }
    return three_digits(bytes, units[unit]);
}

std::string seconds_text(double seconds) {
    if (seconds == 0) {
        return "0 s";
    }
    if (seconds < 0.9995e-3) {
        return three_digits(seconds * 1e6, "µs");
    }
    if (seconds < 0.9995) {
        return three_digits(seconds * 1e3, "ms");
    }
    if (seconds < 999.5) {
        return three_digits(seconds, "s");
    }
    return seconds < 7200 ? three_digits(seconds / 60, "min") : three_digits(seconds / 3600, "h");
}

std::string shape_text(const std::vector<std::size_t>& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string one_line(std::string_view text) {
    std::string line(text);
    std::ranges::replace_if(line, [](unsigned char letter) { return letter < 0x20 || letter == 0x7F; }, ' ');
    return line;
}

std::size_t text_width(std::string_view text) {
    std::size_t width = 0;
    while (!text.empty()) {
        utf8proc_int32_t letter = 0;
        const auto bytes =
            utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &letter);
        width += bytes > 0 ? static_cast<std::size_t>(utf8proc_charwidth(letter)) : 1;
        text.remove_prefix(bytes > 0 ? static_cast<std::size_t>(bytes) : 1);
    }
    return width;
}

}  // namespace gradwire
