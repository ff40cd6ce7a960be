#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/support/arithmetic.h"

namespace gradwire {

/// Stochastic rounding to a few levels, and the layout of its packets.
///
/// A payload is the scale as a float, the 32-bit end offset of each block, then the blocks. A block holds 4,096
/// values and is coded alone, so blocks decode in parallel. It takes one of two forms, told apart by its length:
///  - Elias: per nonzero value, the gap from the previous one (Elias delta), a sign bit and the level (Elias delta),
///    lowest bit first, padded with zeros to a whole word. Used if at most a third of the values are nonzero and
///    the result is shorter than the other form.
///  - Planes: per 32 values, a word of signs and then one word per bit of the level.
struct Dithering {
    std::uint32_t levels = 4;
    bool natural = false;  ///< Levels are 0 and the powers of two up to 1, not the multiples of 1/levels.
    bool l2_norm = false;  ///< The scale is the ℓ₂ norm, not the largest magnitude.

    static constexpr std::size_t block_values = 4096;

    GRADWIRE_PORTABLE static constexpr std::size_t blocks(std::size_t values) { return ceil_div(values, block_values); }
    GRADWIRE_PORTABLE static constexpr bool is_sparse(std::size_t nonzeros, std::size_t values) {
        return 3 * nonzeros <= values;
    }

    [[nodiscard]] GRADWIRE_PORTABLE constexpr std::size_t planes() const {
        return 1 + static_cast<std::size_t>(portable::bit_width(levels));
    }
    [[nodiscard]] GRADWIRE_PORTABLE constexpr std::size_t plane_words(std::size_t values) const {
        return planes() * ceil_div(values, 32);
    }
    [[nodiscard]] GRADWIRE_PORTABLE constexpr std::size_t capacity(std::size_t values) const {
        return 4 * (1 + blocks(values) + plane_words(values));
    }

    /// The level for a magnitude in [0, 1], rounded up with the probability that makes its mean exact.
    [[nodiscard]] GRADWIRE_PORTABLE std::int32_t level(float magnitude, float uniform) const {
        const float top = top_step();
        const float steps = magnitude * top;
        if (!natural || steps < 1.0F) {
            const float below = portable::floor(steps);
            return static_cast<std::int32_t>(below) + static_cast<std::int32_t>(uniform < steps - below);
        }
        const int exponent = portable::ilogb(steps);
        return exponent + 1 + static_cast<std::int32_t>(uniform < portable::ldexp(steps, -exponent) - 1.0F);
    }

    /// How many of the smallest step a level stands for.
    [[nodiscard]] GRADWIRE_PORTABLE float steps(std::uint32_t level) const {
        return static_cast<float>(natural ? (1U << level) >> 1U : level);
    }
    [[nodiscard]] GRADWIRE_PORTABLE float top_step() const { return steps(levels); }
};

/// An Elias delta code, lowest bit first: zeros that count the bits of the length, a one, the rest of the length,
/// and the number without its leading one.
struct EliasCode {
    std::uint64_t bits;
    std::uint32_t length;

    /// The number is at least 1.
    GRADWIRE_PORTABLE static constexpr EliasCode of(std::uint32_t number) {
        const auto width = static_cast<std::uint32_t>(portable::bit_width(number >> 1U)) + 1;
        const auto zeros = static_cast<std::uint32_t>(portable::bit_width(width >> 1U));
        const std::uint64_t tail = (width ^ (1U << zeros)) | (std::uint64_t{number ^ (1U << (width - 1))} << zeros);
        return {((tail << 1U) | 1U) << zeros, (2 * zeros) + width};
    }

    /// What EliasEntry reads.
    GRADWIRE_PORTABLE static constexpr EliasCode of_entry(std::uint32_t gap, std::uint32_t negative,
                                                          std::uint32_t level) {
        const EliasCode first = of(gap);
        const EliasCode last = of(level);
        return {first.bits | (((last.bits << 1U) | negative) << first.length), first.length + 1 + last.length};
    }
};

/// One nonzero value of an Elias block.
struct EliasEntry {
    std::uint32_t gap = 0;
    std::uint32_t negative = 0;
    std::uint32_t level = 0;
    std::uint32_t length = 0;  ///< In bits; at most 43.

    /// The entry in the lowest bits of `window`. Gaps and levels are below 2^15, so a longer code is misread.
    GRADWIRE_PORTABLE explicit EliasEntry(std::uint64_t window) {
        gap = take_number(window);
        negative = take(window, 1);
        level = take_number(window);
    }

private:
    GRADWIRE_PORTABLE std::uint32_t take(std::uint64_t& window, std::uint32_t count) {
        const auto bits = static_cast<std::uint32_t>(window) & ((1U << count) - 1);
        window >>= count;
        length += count;
        return bits;
    }
    GRADWIRE_PORTABLE std::uint32_t take_number(std::uint64_t& window) {
        const auto zeros = static_cast<std::uint32_t>(portable::countr_zero(window | 8U));
        take(window, zeros + 1);
        const std::uint32_t width = (1U << zeros) | take(window, zeros);
        return (1U << (width - 1)) | take(window, width - 1);
    }
};

}  // namespace gradwire
