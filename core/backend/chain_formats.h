#pragma once

#include "core/backend/formulas.h"

/// The layouts of chained packets. Fields of a few bits follow each other without gaps, from the lowest bit of a word.
namespace gradwire {

GRADWIRE_PORTABLE constexpr std::size_t words_of_fields(std::size_t count, std::uint32_t bits) {
    return ceil_div(count * bits, 32);
}

GRADWIRE_PORTABLE inline std::uint32_t field_at(const std::uint32_t* words, std::size_t index, std::uint32_t bits) {
    const std::size_t first = index * bits;
    std::uint64_t window = words[first / 32];
    if ((first % 32) + bits > 32) {
        window |= std::uint64_t{words[(first / 32) + 1]} << 32U;
    }
    return static_cast<std::uint32_t>((window >> (first % 32)) & ((std::uint64_t{1} << bits) - 1));
}

/// One word of `count` fields, each of which is field(index). Words beyond them are 0.
template <class Field>
GRADWIRE_PORTABLE std::uint32_t word_of_fields(std::size_t word, std::size_t count, std::uint32_t bits,
                                               const Field& field) {
    std::uint64_t gathered = 0;
    for (std::size_t index = 32 * word / bits; index < count && index * bits < 32 * (word + 1); ++index) {
        const std::uint64_t value = field(index);
        const std::size_t bit = index * bits % 32;  // The first field may begin in the word before.
        gathered |= (value << bit) >> (index * bits < 32 * word ? 32U : 0U);
    }
    return static_cast<std::uint32_t>(gathered);
}

/// A float scale for each block of values, and then a field for each value: v/scale as a whole number in two's
/// complement, or as E4M3.
struct BlockCode {
    std::uint32_t bits = 8;
    std::uint32_t block = 64;
    bool is_float = false;

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t blocks(std::size_t values) const { return ceil_div(values, block); }
    [[nodiscard]] GRADWIRE_PORTABLE std::size_t payload_bytes(std::size_t values) const {
        return 4 * (blocks(values) + words_of_fields(values, bits));
    }
    [[nodiscard]] GRADWIRE_PORTABLE Format format() const { return is_float ? Format::floats8 : Format::integers; }
    [[nodiscard]] GRADWIRE_PORTABLE float top() const {
        return is_float ? 448.0F : static_cast<float>((1U << (bits - 1)) - 1);
    }

    /// From the block's largest magnitude_key().
    [[nodiscard]] GRADWIRE_PORTABLE float scale_of(std::int32_t largest) const {
        return largest < 0x7F800000 ? portable::bit_cast<float>(largest) / top()
                                    : portable::bit_cast<float>(0x7FC00000);
    }

    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t field_of(float value, float scale) const {
        // Rounding a tiny scale may put a value beyond the top.
        const float ratio = scale > 0 ? value / scale : 0.0F;
        const float size = portable::abs(ratio) < top() ? portable::abs(ratio) : top();
        if (!is_float) {
            return (ratio < 0 ? 0U - nearest_whole(size) : nearest_whole(size)) & ((1U << bits) - 1);
        }
        const auto wide = portable::bit_cast<std::uint32_t>(size);
        const std::uint32_t normal = ((wide + 0x7FFFFU + ((wide >> 20U) & 1U)) >> 20U) - exponent_gap;
        return (size < 0x1p-6F ? nearest_whole(512 * size) : normal) | (ratio < 0 ? 0x80U : 0U);
    }

    /// In units of the scale.
    [[nodiscard]] GRADWIRE_PORTABLE float value_of(std::uint32_t field) const {
        if (!is_float) {
            return static_cast<float>(static_cast<std::int32_t>(field << (32 - bits)) >> (32 - bits));
        }
        const std::uint32_t size = field & 0x7FU;
        const float value = size < 8 ? static_cast<float>(static_cast<std::int32_t>(size)) / 512
                                     : portable::bit_cast<float>((size + exponent_gap) << 20U);
        return field == size ? value : -value;
    }

private:
    static constexpr std::uint32_t exponent_gap = (127U - 7U) << 3U;

    /// Half to even. From 2²³ on, floats are whole numbers.
    GRADWIRE_PORTABLE static std::uint32_t nearest_whole(float size) {
        return portable::bit_cast<std::uint32_t>(size + 0x1p23F) & 0x7FFFFFU;
    }
};

/// Bins of equal width that span three deviations to each side of the mean. A payload has the mean of each bin's values
/// as a float, and then a field for each value.
struct BinCode {
    struct Spread {
        float mean;
        float step;
    };

    std::uint32_t bits = 2;

    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t bins() const { return 1U << bits; }
    [[nodiscard]] GRADWIRE_PORTABLE std::size_t payload_bytes(std::size_t values) const {
        return 4 * (bins() + words_of_fields(values, bits));
    }

    /// `squares` are those of the values less their mean.
    [[nodiscard]] GRADWIRE_PORTABLE Spread spread_of(double mean, double squares, std::size_t count) const {
        const double variance = count < 2 ? 0 : squares / static_cast<double>(count - 1);
        return {static_cast<float>(mean), static_cast<float>(6 * portable::sqrt(variance) / bins())};
    }
    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t bin_of(float value, const Spread& spread) const {
        const float place =
            (spread.step > 0 ? (value - spread.mean) / spread.step : 0) + (0.5F * static_cast<float>(bins()));
        const auto last = static_cast<float>(bins() - 1);
        return place > 0 ? static_cast<std::uint32_t>(portable::nearbyint(place < last ? place : last)) : 0;
    }
};

/// Where a selector's values lie, as a field each, and then the payload of those values' own packet.
struct PositionCode {
    std::uint32_t count = 0;
    std::uint32_t bits = 32;
    /// Each run of `per_tile` positions lies in a tile of its own, and counts from its start. 0 for words that are no
    /// positions, such as a seed.
    std::uint32_t tile = 0;
    std::uint32_t per_tile = 1;

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t bytes() const { return 4 * words_of_fields(count, bits); }

    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t field_of(std::uint32_t position) const {
        return tile == 0 ? position : position % tile;
    }
    /// A field from another process may hold anything, and must still land in its tile.
    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t position_of(std::uint32_t field, std::uint32_t index) const {
        return tile == 0 ? field : (index / per_tile * tile) + (field < tile ? field : tile - 1);
    }
};

}  // namespace gradwire
