#pragma once

#include <string>
#include <vector>

#include "core/methods/link/senders.h"

namespace gradwire {

/// One vector's way in one direction of any round: its channels, and what their senders keep.
class Link {
public:
    struct Setup {
        const Settings& settings;
        std::vector<Tensor> tensors;
        bool compresses = true;  ///< As [compression] says; else not at all.
        Recipe stages;
        std::uint64_t seed;
        std::string name;                  ///< Of the senders, in checkpoints.
        std::string prefix = name + '.';   ///< Of the other state there.
        Holding holding = Holding::alike;  ///< As in Stage::Context.
        Group receiver;                    ///< Its number among the random streams and the counts of overflows.
        std::size_t overflow_rows = 0;     ///< If there are more than senders.
        bool keeps_overflows = true;       ///< In checkpoints.
        bool keeps_apart = false;          ///< Every packet must reach the reducer, so none may be added on the way.
    };
    /// Makes a mean packet from a float in each sender's.
    using Averaging = FunctionRef<void(const Packets&, const CodecTraits::Linear&, const Packets& mean)>;

    Link(const Setup& setup, std::size_t senders, RunMemory& memory);

    /// The calls below are about this round until the next call. It may wait. `weights` are as in
    /// Codec::before_round().
    void prepare(std::size_t round, std::span<const float> weights = {});
    /// What a round begins with.
    void open() const;

    [[nodiscard]] const std::vector<Channel>& channels() const { return is_early_ ? early_channels_ : channels_; }
    /// From start_round on, and before it.
    [[nodiscard]] const std::vector<Channel>& channels(bool early) const { return early ? early_channels_ : channels_; }
    [[nodiscard]] bool is_early() const { return is_early_; }
    [[nodiscard]] std::size_t early_rounds() const { return start_round_ - 1; }
    [[nodiscard]] bool is_lossy() const;
    [[nodiscard]] bool proposes() const;
    [[nodiscard]] Step step(const Channel& channel) const { return step(channel, receiver_); }
    [[nodiscard]] Step step(const Channel& channel, Group senders) const;
    [[nodiscard]] const Senders& senders() const { return senders_; }

    /// Writes the group's packets, or only their proposals where the codec has a first exchange.
    void send(Group group, const Senders::Input& input) const;
    /// The receiver's part of the first exchange: from the reporters' proposals to the joined ones.
    void join_proposals(std::span<const Reporter> reporters, Averaging average) const;
    /// Everyone's part, once they have those.
    void agree() const;
    /// Writes the packets that send() left open.
    void conclude(Group group, const Senders::Input& input) const;

    /// The most that the receiver can make of the update in that row.
    void reveal(std::size_t row, Batch into) const;

    /// What send() writes.
    [[nodiscard]] std::vector<Packets> sent_packets() const;
    /// Those of one kind that the channels with a first exchange have.
    [[nodiscard]] std::vector<Packets> first_exchange(Packets Channel::* kind) const;

    /// Of each of the first `count` senders' packets in this round, proposals included.
    [[nodiscard]] std::vector<double> bytes(std::size_t count) const;
    /// Of one sender.
    [[nodiscard]] Work encode_work() const;
    [[nodiscard]] Work decode_work() const;
    void report_overflows(std::map<std::string, double>& metrics) const;
    /// Only a masked vector has more than its packets, and it has one channel.
    [[nodiscard]] const Channel& first_channel() const { return channels().front(); }

private:
    Backend& backend_;
    std::uint64_t seed_;
    Group receiver_;
    std::size_t start_round_;
    std::size_t round_ = 0;
    bool is_early_ = false;
    std::vector<Channel> channels_;
    std::vector<Channel> early_channels_;  // Uncompressed, before start_round.
    Senders senders_;
    Rows<std::uint64_t> overflows_;
};

}  // namespace gradwire
