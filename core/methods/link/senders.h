#pragma once

#include "core/methods/stages/stage.h"

namespace gradwire {

/// The stages of a recipe that compression.error_feedback has picked. Only these serve a reply too.
Recipe feedback_stages(Recipe recipe);

/// Those who encode, with their stages: the machines, or the server when it compresses too.
class Senders {
public:
    /// What one group has to send in this round.
    struct Input {
        Batch gradients;         ///< [group, all weights]; may be overwritten by p, what the group wants to send.
        ConstBatch weights;      ///< [1, all weights]
        float carry = 1;         ///< η[t−1]/η[t]
        bool keep = false;       ///< Leave p in `gradients`.
        float schedule = 1;      ///< As in Sending.
        bool is_forged = false;  ///< It is p already, so only the stages that read packets act.
    };

    /// With the stages among `parts`.
    Senders(const Recipe& parts, const Stage::Context& context);

    /// Writes the group's packets.
    void send(const Step& step, const Channel& channel, const Input& input, const Packets& packets) const;
    /// The same in two halves, for a codec with a first exchange. `input` must stay untouched between them.
    void propose(const Step& step, const Channel& channel, const Input& input, Batch proposals) const;
    void conclude(const Step& step, const Channel& channel, const Input& input, const Packets& packets) const;
    /// As in Stage.
    [[nodiscard]] double chance_of_whole(double share) const;
    void alter_all(const Step& step, const Input& input) const;
    [[nodiscard]] ConstBatch steer(const Step& step, ConstBatch aggregate) const;
    void settle(const Step& step, const Channel& channel, const Packets& packets) const;
    void restore(VectorOps& vectors, const Channel& channel, Batch mean) const;

    /// Of all stages together. The rows are [senders, all weights].
    [[nodiscard]] const Stage::Traits& traits() const { return traits_; }
    /// What must go with a sender whose row changes hands between rounds.
    [[nodiscard]] Batch kept() const { return traits_.estimates ? traits_.estimates : traits_.residuals; }
    /// Of one sender.
    [[nodiscard]] Work work(const Channel& channel) const;

private:
    void alter(const Sending& sending, const Input& input) const;
    /// Those that act on the channel, in order.
    [[nodiscard]] std::span<const Stage* const> on(const Channel& channel) const {
        return channel.compressed ? lossy_ : lossless_;
    }
    [[nodiscard]] Update update(const Sending& sending, const Input& input, bool is_alone) const;
    void form(const Sending& sending, const Input& input) const;
    [[nodiscard]] ConstBatch offer(const Sending& sending, const Input& input) const;

    std::vector<std::unique_ptr<Stage>> stages_;
    std::vector<const Stage*> lossy_;
    std::vector<const Stage*> lossless_;
    Stage::Traits traits_{.is_fused = true};
};

}  // namespace gradwire
