#pragma once

#include "core/methods/masks/key_exchange.h"

namespace gradwire {

/// The keys of one masked sum, round after round: the host agrees on them, and the backend gets them.
class SecureSum {
public:
    /// With room for up to so many.
    SecureSum(RunMemory& memory, std::size_t clients, std::size_t neighbours);

    void open(const MaskGraph& graph, const RandomStream& random);
    /// A row for each of those clients. Thread-safe.
    [[nodiscard]] Rows<const MaskKey> keys_of(Group clients) const { return clients.own(masks_); }
    /// A round has one set of survivors. Throws if they are too few.
    [[nodiscard]] Unmasking close(std::span<const Reporter> survivors);

    /// The lengths of one client's messages so far.
    [[nodiscard]] ProtocolBytes bytes() const { return exchange_ ? exchange_->bytes() : ProtocolBytes{}; }

private:
    const RunMemory& memory_;
    std::unique_ptr<KeyExchange> exchange_;
    Rows<MaskKey> masks_;            // [clients, circle] of this round.
    Rows<MaskKey> leftovers_;        // [1, the most]
    Rows<std::uint32_t> survivors_;  // [1, clients]
};

}  // namespace gradwire
