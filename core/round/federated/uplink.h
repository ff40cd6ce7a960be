#pragma once

#include <span>

#include "core/round/exchange/link.h"

namespace gradwire {

/// One vector's way from the clients of a round to its weighted mean on the server.
class Uplink {
public:
    Uplink(const Link::Setup& setup, std::size_t clients, std::size_t per_round, RunMemory& memory);

    Link& link() { return link_; }
    [[nodiscard]] const Link& link() const { return link_; }
    [[nodiscard]] const Courier& courier() const { return courier_; }
    /// [per round, length]: what each member of the cohort wants to send.
    [[nodiscard]] Batch messages() const { return messages_; }
    /// [1, length], after receive(), on the leader.
    [[nodiscard]] ConstBatch mean() const { return mean_; }

    /// What clients keep between rounds is held in multiples of this, and so follows it.
    void set_unit(float unit) { unit_ = unit; }
    void send(Group group, std::span<const std::uint32_t> cohort) const;
    /// Only reporters keep what error feedback has made of this round; for the others it never happened.
    void receive(std::span<const Reporter> reporters, std::span<const std::uint32_t> cohort) const;
    /// Adds what one member's packets decode to.
    void add_decoded(std::size_t place, Batch into) const;

    /// What each client must download for a codec with a first exchange: its start, and the mean proposal.
    [[nodiscard]] double guidance_bytes() const;
    /// The root mean square over all clients.
    [[nodiscard]] double residual_norm() const;

private:
    void copy_scaled(ConstBatch from, float factor, Batch to) const;
    [[nodiscard]] Senders::Input input_of(Group group) const {
        return {.gradients = group.own(messages_), .keep = true};
    }
    void average(std::span<const Reporter> reporters, const Packets& packets, const CodecTraits::Linear& linear,
                 const Packets& mean) const;
    void remember(std::span<const Reporter> reporters) const;
    void follow_estimates(std::span<const Reporter> reporters) const;
    void decode_mean(const Channel& channel, std::span<const Reporter> reporters) const;

    Backend& backend_;
    Courier& courier_;
    Link link_;
    Batch messages_;
    Batch mean_;
    Batch kept_;  // [clients, length]: residuals or EF21's estimates, also of those who sit the round out.
    float unit_ = 1;
    Rows<double> kept_squares_;
};

}  // namespace gradwire
