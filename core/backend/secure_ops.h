#pragma once

#include "core/backend/packets.h"
#include "core/backend/secure_formats.h"
#include "core/backend/vector_ops.h"

namespace gradwire {

class Grace;

/// What each sender does to its values. Both views have a row per sender.
struct Masking {
    ConstBatch weights;        ///< One each, which multiplies the values.
    Rows<const MaskKey> keys;  ///< Of the masks that it adds; perhaps none.
};

/// What the server adds up. Both views have one row.
struct Unmasking {
    Rows<const std::uint32_t> senders;  ///< Whose messages; if left out, everyone's.
    Rows<const MaskKey> keys;           ///< Of the masks that cancel those in the sum; perhaps none.
};

/// Secure aggregation's work on values. A backend that works on the host asks `grace` now and then.
class SecureOps {
public:
    virtual ~SecureOps() = default;

    /// messages[i] = the masked digits of weight·max |values[i]|.
    virtual void mask_magnitudes(ConstBatch values, const MagnitudeCode& code, const Masking& masking,
                                 Batch messages) = 0;
    virtual void unmask_magnitudes(ConstBatch messages, const Unmasking& unmasking, Batch sums) = 0;

    /// Writes whole packets of masked levels. clipped[0][0] += how many values were clipped, if it is given.
    virtual void mask_levels(ConstBatch values, const LevelCode& code, const Masking& masking, const Packets& packets,
                             Rows<std::uint64_t> clipped, Grace& grace) = 0;
    /// mean = the values of the unmasked sum, over `weight`.
    virtual void unmask_levels(const Packets& packets, const LevelCode& code, const Unmasking& unmasking, double weight,
                               Batch mean, Grace& grace) = 0;
    /// into[t] += the values that the levels of values[f] stand for, where a move's weight is its sender's. The moves
    /// lie on the host, and go to different rows.
    virtual void add_rounded(ConstBatch values, const LevelCode& code, std::span<const RowMove> moves, Batch into) = 0;
};

}  // namespace gradwire
