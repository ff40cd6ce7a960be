#pragma once

#include "core/backend/chain_formats.h"

namespace gradwire {

/// to[row] as a dense array of `sizes` takes its values from from[row], `strides` apart along each side.
struct Reordering {
    portable::array<std::uint32_t, 4> sizes;
    portable::array<std::uint32_t, 4> strides;

    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t source_of(std::uint32_t index) const {
        std::uint32_t source = 0;
        for (int side = 3; side >= 0; --side) {
            source += index % sizes[static_cast<std::size_t>(side)] * strides[static_cast<std::size_t>(side)];
            index /= sizes[static_cast<std::size_t>(side)];
        }
        return source;
    }
};

/// The links from which codecs are chained. Packets are written and read as by CodecOps.
class ChainOps {
public:
    virtual ~ChainOps() = default;

    /// A block with a value that is not finite decodes to NaN.
    virtual void pack_blocks(ConstBatch values, const BlockCode& code, const Packets& packets) = 0;
    virtual void add_blocks(const Packets& packets, const BlockCode& code, const Target& target) = 0;

    virtual void pack_bins(ConstBatch values, const BinCode& code, const Packets& packets) = 0;
    virtual void add_bins(const Packets& packets, const BinCode& code, const Target& target) = 0;

    /// Divides each of `sums` by the number of sparse packets that hold its position. `counts` are 0 before and after.
    virtual void divide_by_senders(const Packets& packets, Rows<std::uint32_t> counts, Batch sums) = 0;

    /// With `adds`, to += the values.
    virtual void reorder(ConstBatch from, const Reordering& order, Batch to, bool adds) = 0;

    /// Sparse packets with the k largest magnitudes of each run of `tile` values, by the rules of pack_largest().
    virtual void pack_largest_in_tiles(ConstBatch values, std::size_t tile, std::size_t k, const Packets& packets) = 0;

    /// Packets of the words at the start of the payloads of `chosen`, and of the payloads of `coded`.
    virtual void pack_chained(const Packets& chosen, const PositionCode& code, const Packets& coded,
                              const Packets& packets) = 0;
    /// Writes those words and `coded` again.
    virtual void unpack_chained(const Packets& packets, const PositionCode& code, const Packets& chosen,
                                const Packets& coded) = 0;
};

}  // namespace gradwire
