#pragma once

#include <algorithm>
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
        bool weighs_senders = false;       ///< The receiver gives each packet a weight of its own.
        double epochs_per_round = 1;
        Waves waves;              ///< Given if the receiver is done with a wave's packets before the next.
        bool sums_waves = false;  ///< It needs no more than their weighted sum, and leaves that to the link.
    };
    /// Makes a mean packet from a float in each sender's.
    using Averaging = FunctionRef<void(const Packets&, const CodecTraits::Linear&, const Packets& mean)>;

    Link(const Setup& setup, std::size_t senders, RunMemory& memory);

    /// The calls below are about this round until the next call. It may wait. `weights` are as in
    /// Codec::before_round().
    void prepare(std::size_t round, std::span<const float> weights = {});
    /// What a round begins with.
    void open() const;

    [[nodiscard]] const std::vector<Channel>& channels() const { return is_whole_ ? whole_channels_ : channels_; }
    /// Of the rounds that are compressed, or of those that travel whole: before start_round, or by a stage's coin.
    [[nodiscard]] const std::vector<Channel>& channels(bool whole) const { return whole ? whole_channels_ : channels_; }
    [[nodiscard]] bool is_whole() const { return is_whole_; }
    [[nodiscard]] std::size_t early_rounds() const { return start_round_ - 1; }
    [[nodiscard]] double chance_of_whole() const { return chance_of_whole_; }
    /// How many of the first rounds the coin has sent whole, beyond the early ones.
    [[nodiscard]] std::size_t tossed_whole(std::size_t rounds) const;
    /// The most that a sender's compressed payloads can be, as a share of float32's; at most 1.
    [[nodiscard]] double share_of_bytes() const;
    [[nodiscard]] bool is_lossy() const;
    [[nodiscard]] bool proposes() const;
    [[nodiscard]] Step step(const Channel& channel) const { return step(channel, receiver_); }
    [[nodiscard]] Step step(const Channel& channel, Group senders) const;
    [[nodiscard]] const Senders& senders() const { return senders_; }

    /// Writes the group's packets, or only their proposals where the codec has a first exchange.
    void send(Group group, const Senders::Input& input) const;
    /// Whether add_up() must follow each wave.
    [[nodiscard]] bool needs_waves() const;
    void add_up(Group wave) const;
    [[nodiscard]] float weight(std::size_t sender) const { return weights_[sender]; }
    /// The receiver's part of the first exchange: from the reporters' proposals to the joined ones.
    void join_proposals(std::span<const Reporter> reporters, Averaging average) const;
    /// Everyone's part, once they have those.
    void agree() const;
    /// Writes the packets that send() left open.
    void conclude(Group group, const Senders::Input& input) const;

    /// The most that the receiver can make of the update in that row: the first, or one of the present wave.
    void reveal(std::size_t row, Batch into) const;
    /// The same with a row for each.
    void reveal(std::span<const Reporter> reporters, Batch into) const;

    /// What send() writes.
    [[nodiscard]] std::vector<Packets> sent_packets() const;
    /// Those of one kind that the channels with a first exchange have.
    [[nodiscard]] std::vector<Packets> first_exchange(Packets Channel::* kind) const;

    /// The most that a sender's packets can be in this round, proposals included.
    [[nodiscard]] double most_bytes() const { return static_cast<double>(sum_of(channels(), &Channel::room)); }
    /// Of one sender.
    [[nodiscard]] Work encode_work() const;
    [[nodiscard]] Work decode_work() const;
    void report_overflows(std::map<std::string, double>& metrics) const;
    /// Only a masked vector has more than its packets, and it has one channel.
    [[nodiscard]] const Channel& first_channel() const { return channels().front(); }

private:
    [[nodiscard]] bool tosses_whole(std::size_t round) const;

    Backend& backend_;
    std::uint64_t seed_;
    Group receiver_;
    std::size_t start_round_;
    double epochs_per_round_;
    double chance_of_whole_ = 0;
    mutable std::pair<std::size_t, std::size_t> tossed_;  // The last question to tossed_whole(), and its answer.
    std::size_t round_ = 0;
    bool is_whole_ = false;
    std::vector<float> weights_;
    std::vector<Channel> channels_;
    std::vector<Channel> whole_channels_;
    Senders senders_;
    Rows<std::uint64_t> overflows_;
    Batch room_;  // As in Step.
};

}  // namespace gradwire
