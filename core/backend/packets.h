#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "core/backend/rows.h"
#include "core/base/support/arithmetic.h"

namespace gradwire {

static_assert(std::endian::native == std::endian::little, "Packets, .npy and safetensors are little-endian.");

/// The payload layouts; docs/compression.md describes each.
enum class Format : std::uint32_t {  // NOLINT(performance-enum-size): its width on the wire.
    float32 = 1,
    float16 = 2,
    bfloat16 = 3,
    signs = 4,
    sparse = 5,
    sampled = 6,
    dithered = 7,
    factor = 8,
    masked = 9,
    masked64 = 10,
    secure = 11,
    rows = 12,
    own = 13,  ///< Of a HostCodec, which alone knows it.
    integers = 14,
    floats8 = 15,
    chained = 16,
    bins = 17,
};

struct PacketHeader {
    Format format;
    std::uint32_t tensor;
    std::uint32_t values;
    std::uint32_t payload_bytes;
};
static_assert(sizeof(PacketHeader) == 16);

/// What a payload from another process must satisfy, since the decoders check nothing.
struct PayloadRule {
    Format format = Format::own;  ///< Given only for the two that hold positions: sparse and dithered.
    std::uint32_t levels = 0;     ///< Of dithering.
    bool fills_its_room = false;
    /// If not 0, the rule is for the rest of the payload from this offset on, which holds `inner_values`.
    std::uint32_t inner_offset = 0;
    std::uint32_t inner_values = 0;
};

/// One tensor's packets, one per sender, in a backend's memory. Each row is a header and then room for the payload.
struct Packets {
    Rows<std::byte> bytes;
    std::uint32_t tensor = 0;
    std::uint32_t values = 0;
    PayloadRule rule;

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t count() const { return bytes.count; }
    [[nodiscard]] Packets rows(std::size_t first, std::size_t how_many) const {
        return {bytes.rows(first, how_many), tensor, values, rule};
    }
    [[nodiscard]] GRADWIRE_PORTABLE PacketHeader& header(std::size_t row) const {
        return *reinterpret_cast<PacketHeader*>(bytes[row]);
    }
    GRADWIRE_PORTABLE void set_header(std::size_t row, Format format, std::size_t payload_bytes) const {
        header(row) = {format, tensor, values, static_cast<std::uint32_t>(payload_bytes)};
    }
    template <class T>
    [[nodiscard]] GRADWIRE_PORTABLE T* payload(std::size_t row, std::size_t byte_offset = 0) const {
        return reinterpret_cast<T*>(bytes[row] + sizeof(PacketHeader) + byte_offset);
    }
    /// A run of floats inside every payload.
    [[nodiscard]] Batch floats(std::size_t byte_offset, std::size_t length) const {
        return {payload<float>(0, byte_offset), bytes.count, length, bytes.stride / sizeof(float)};
    }
};

/// Signs: the scale as a float, then one bit per value in 32-bit words, set for a negative value.
GRADWIRE_PORTABLE constexpr std::size_t sign_payload_bytes(std::size_t values) {
    return 4 + (4 * ceil_div(values, 32));
}

/// Sparse: k ascending 32-bit indices, then their k floats.
GRADWIRE_PORTABLE constexpr std::size_t sparse_payload_bytes(std::size_t k) { return 8 * k; }

/// Sampled: the 64-bit seed of a Permutation, then the floats at its first k positions.
GRADWIRE_PORTABLE constexpr std::size_t sampled_payload_bytes(std::size_t k) { return 8 + (4 * k); }

}  // namespace gradwire
