#include "core/models/embedding/lists.h"

#include <array>
#include <bit>
#include <numeric>

namespace gradwire {

/// A radix sort, with digits whose counters stay in the first-level cache.
void KeyOrder::sort(const List& keys, std::size_t bound) {
    constexpr std::size_t widest_digit = 11;
    pairs_.resize(keys.size());
    spare_.resize(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
        pairs_[i] = (std::uint64_t{keys[i]} << 32U) | i;
    }
    if (std::ranges::is_sorted(keys)) {
        return;
    }
    const auto bits = static_cast<std::size_t>(std::bit_width(bound - 1));
    const std::size_t digit_bits = ceil_div(bits, ceil_div(bits, widest_digit));
    const std::size_t digits = std::size_t{1} << digit_bits;
    std::array<std::uint32_t, std::size_t{1} << widest_digit> next{};
    for (std::size_t shift = 0; shift < bits; shift += digit_bits) {
        std::fill_n(next.begin(), digits, 0);
        for (const std::uint32_t key : keys) {
            ++next[(key >> shift) & (digits - 1)];
        }
        std::exclusive_scan(next.begin(), next.begin() + digits, next.begin(), 0U);
        for (const std::uint64_t pair : pairs_) {
            spare_[next[(pair >> (32 + shift)) & (digits - 1)]++] = pair;
        }
        pairs_.swap(spare_);
    }
}

void KeyOrder::positions(List& into) const {
    into.resize(size());
    std::ranges::transform(pairs_, into.begin(), [](std::uint64_t pair) { return static_cast<std::uint32_t>(pair); });
}

List begins_of(const List& keys, std::size_t bound) {
    List begins(bound + 1);
    for (const std::uint32_t key : keys) {
        ++begins[key + 1];
    }
    std::inclusive_scan(begins.begin(), begins.end(), begins.begin());
    return begins;
}

}  // namespace gradwire
