#pragma once

#include <span>

#include "core/backend/secure_ops.h"

namespace gradwire {

/// What does not differ between host backends. Their masks come from libsodium.
class HostSecureOps : public SecureOps {
public:
    HostSecureOps();

    void mask_magnitudes(ConstBatch values, const MagnitudeCode& code, const Masking& masking, Batch messages) final;
    void unmask_magnitudes(ConstBatch messages, const Unmasking& unmasking, Batch sums) final;
    void add_rounded(ConstBatch values, const LevelCode& code, std::span<const RowMove> moves, Batch into) final;

protected:
    /// Adds the masks of one row of keys to a run of levels that begins at value `first`. Only their low `bytes` mean
    /// anything afterwards.
    static void add_masks(Rows<const MaskKey> keys, std::size_t bytes, std::uint64_t first,
                          std::span<std::uint64_t> levels);

    /// Calls visit(sender) for those that the sum takes among `count`.
    template <class Visit>
    static void for_each_sender(const Unmasking& unmasking, std::size_t count, const Visit& visit) {
        for (std::size_t i = 0; i < (unmasking.senders ? unmasking.senders.length : count); ++i) {
            visit(unmasking.senders ? unmasking.senders[0][i] : i);
        }
    }
};

}  // namespace gradwire
