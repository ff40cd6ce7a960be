#pragma once

#include "core/methods/link/link.h"
#include "core/models/metrics.h"

namespace gradwire {

/// How the updates that have arrived become one.
class Reducer {
public:
    using Kind = Reducer;
    static constexpr Role role = Role::reducer;

    struct Context {
        const Settings& settings;
        RunMemory& memory;
        std::size_t senders;  ///< In one round, at most.
        std::size_t length;
        std::size_t population;  ///< All who may send in some round.
        std::size_t rounds;
    };

    /// `sums`: no more than the sum of the packets, each times its sender's weight.
    enum class Takes : std::uint8_t { sums, waves, all_packets };

    virtual ~Reducer() = default;

    /// Link::reveal() gives a reporter's update.
    virtual void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const = 0;
    /// Of a sender that holds so many examples.
    [[nodiscard]] virtual float weight(std::size_t /*examples*/) const { return 1; }
    /// Given if the result is this multiple of the sum when all report. A wire may then add packets on the way.
    [[nodiscard]] virtual std::optional<float> factor() const { return std::nullopt; }
    [[nodiscard]] virtual Takes takes() const { return Takes::all_packets; }
    /// Follows each wave of senders, who all report, if Link::needs_waves().
    virtual void take_wave(const Link& /*link*/, Group /*wave*/) const {}
    /// Whether the senders may be told a mean of theirs before they encode.
    [[nodiscard]] virtual bool takes_first_exchanges() const { return true; }
    /// Beside decoding, for that many updates.
    [[nodiscard]] virtual Work work(std::size_t /*senders*/) const { return {}; }
    virtual void report(Metrics& /*metrics*/) const {}
};

}  // namespace gradwire
