#pragma once

#include <cstddef>
#include <cstdint>

#include "core/backend/dithering_format.h"
#include "core/backend/packets.h"
#include "core/backend/vector_ops.h"

namespace gradwire {

/// Which coordinates random-k sends.
struct Sampling {
    std::size_t k = 0;
    float gain = 1;       ///< Multiplies the values sent.
    bool shared = false;  ///< Every row uses `random` itself, not its own stream.
    RandomStream random;
};

/// The end of a round for one tensor. All views are [1, values].
struct Arrival {
    Target mean;
    Batch copy;          ///< If given, it receives the mean too.
    OptimizerStep step;  ///< Its gradient is the copy, or else the mean.
};

/// Each pack_ operation writes one whole packet, header included, per row of values. Each add_ operation reads
/// nothing but the packets.
class CodecOps {
public:
    virtual ~CodecOps() = default;

    /// For payloads that VectorOps fills.
    virtual void write_headers(const Packets& packets, Format format, std::size_t payload_bytes) = 0;
    /// Gives `to` the header and the first `bytes` of the payload of `from`'s first packet.
    virtual void copy_prefix(const Packets& from, std::size_t bytes, const Packets& to) = 0;
    /// total[0][0] += the packets' lengths as their headers give them, headers included. Or `total` has a column for
    /// each packet.
    virtual void count_bytes(const Packets& packets, Rows<std::uint64_t> total) = 0;

    /// Rounds to nearest even. overflows[i][0] += how many finite values of row i became infinite.
    virtual void pack_halves(ConstBatch values, Format format, const Packets& packets,
                             Rows<std::uint64_t> overflows) = 0;
    virtual void add_halves(const Packets& packets, Format format, const Target& target) = 0;

    /// Zero counts as positive. The scale is the mean magnitude if `scaled`, else 1.
    virtual void pack_signs(ConstBatch values, bool scaled, const Packets& packets) = 0;
    /// form_update(), pack_signs() of the residual, and residual −= decoded: the same bits in fewer passes.
    virtual void pack_signs_with_feedback(const Update& update, bool scaled, const Packets& packets) = 0;
    virtual void add_signs(const Packets& packets, const Target& target) = 0;

    /// Bytes per row that pack_largest() needs.
    [[nodiscard]] virtual std::size_t largest_workspace(std::size_t values, std::size_t k) const = 0;
    /// The k largest magnitudes; ties go to the lower index, and NaN is larger than any number.
    virtual void pack_largest(ConstBatch values, std::size_t k, const Packets& packets, Workspace workspace) = 0;
    /// form_update(), pack_largest() of the residual, and residual −= decoded: the same bits in fewer passes.
    virtual void pack_largest_with_feedback(const Update& update, std::size_t k, const Packets& packets,
                                            Workspace workspace) = 0;
    virtual void add_sparse(const Packets& packets, const Target& target) = 0;
    /// Sets each row to 0 at the indices in its packet.
    virtual void clear_sparse(const Packets& packets, Batch values) = 0;

    virtual void pack_sampled(ConstBatch values, const Sampling& sampling, const Packets& packets) = 0;
    virtual void add_sampled(const Packets& packets, const Target& target) = 0;

    /// A row whose scale is not finite gets a NaN scale, and decodes to NaN.
    virtual void pack_dithered(ConstBatch values, const Dithering& dithering, const RandomStream& random,
                               const Packets& packets) = 0;
    virtual void add_dithered(const Packets& packets, const Dithering& dithering, const Target& target) = 0;

    /// Decodes, averages and steps, to the same bits as the separate operations. For float32, float16, bfloat16,
    /// signs and sparse.
    virtual void add_and_step(const Packets& packets, Format format, const Arrival& arrival) = 0;
};

}  // namespace gradwire
