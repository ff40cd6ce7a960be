#pragma once

#include <string>
#include <vector>

#include "core/distributed/courier.h"
#include "core/exchange/senders.h"

namespace gradwire {

/// One vector's channels in one direction of a federated round, and what their senders keep.
class Link {
public:
    struct Setup {
        std::string name;
        const Settings& settings;
        std::vector<Tensor> tensors;
        bool compresses;  ///< As [compression] says; else not at all.
        Feedback feedback;
        std::uint64_t seed;
        Courier& courier = Courier::none();
    };

    Link(const Setup& setup, std::size_t senders, RunMemory& memory);

    /// The calls below are about this round until the next call. `weights` are as in Codec::before_round().
    void begin_round(std::size_t round, std::span<const float> weights = {});

    [[nodiscard]] const std::vector<Channel>& channels() const { return is_early_ ? early_channels_ : channels_; }
    [[nodiscard]] bool is_lossy() const;
    [[nodiscard]] bool proposes() const;
    [[nodiscard]] Step step(const Channel& channel, Group senders = {}) const;
    [[nodiscard]] const Senders& senders() const { return senders_; }
    [[nodiscard]] const Packets& proposals(const Channel& channel) const { return proposals_[channel.packets.tensor]; }

    /// Writes the packets of the group's `values`, or only their proposals if the codec has a first exchange.
    void send(Group group, Batch values) const;
    /// Writes the packets that send() left open, once the codec has agreed on the mean proposal.
    void conclude(Group group, Batch values) const;

    /// What send() writes, and what conclude() does.
    [[nodiscard]] std::vector<Packets> sent_packets() const;
    [[nodiscard]] std::vector<Packets> concluded_packets() const;

    /// Of each of the first `count` senders' packets in this round, proposals included.
    [[nodiscard]] std::vector<double> bytes(std::size_t count) const;
    /// Of one sender.
    [[nodiscard]] Work encode_work() const;
    [[nodiscard]] Work decode_work() const;
    [[nodiscard]] std::uint64_t overflows() const;
    /// Only a masked vector has more than its packets, and it has one channel.
    [[nodiscard]] const Channel& first_channel() const { return channels().front(); }

private:
    Backend& backend_;
    std::uint64_t seed_;
    std::size_t start_round_;
    std::size_t round_ = 0;
    bool is_early_ = false;
    std::vector<Channel> channels_;
    std::vector<Channel> early_channels_;  // Uncompressed, before start_round.
    std::vector<Packets> proposals_;       // Per channel.
    Senders senders_;
    Rows<std::uint64_t> overflows_;
};

}  // namespace gradwire
