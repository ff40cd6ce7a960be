#pragma once

#include "core/methods/channel.h"

namespace gradwire {

enum class Feedback : std::uint8_t { none, vanilla, ef21 };

Feedback feedback_of(const Settings& settings);

/// Those who encode, with their momentum and error feedback: the machines, or the server when it compresses too.
class Senders {
public:
    struct Rules {
        Feedback feedback = Feedback::none;
        float coupled_decay = 0;
        float momentum = 0;
        bool nesterov = false;
        Holding holding = Holding::by_sender;  ///< Of their state.
    };

    /// What one group has to send in this round.
    struct Input {
        Batch gradients;     ///< [group, all weights]; may be overwritten by p, what the group wants to send.
        ConstBatch weights;  ///< [1, all weights]
        float carry = 1;     ///< η[t−1]/η[t]
        bool keep = false;   ///< Leave p in `gradients`.
    };

    Senders(const std::string& name, const Rules& rules, RunMemory& memory, std::size_t count, std::size_t length);

    /// Writes the group's packets.
    void send(const Step& step, const Channel& channel, const Input& input, const Packets& packets) const;

    /// The same in two halves, for a codec with a first exchange. `input` must stay untouched between them.
    void propose(const Step& step, const Channel& channel, const Input& input, Batch proposals) const;
    void conclude(const Step& step, const Channel& channel, const Input& input, const Packets& packets) const;

    [[nodiscard]] Feedback feedback() const { return rules_.feedback; }
    /// [count, all weights]; empty without vanilla feedback.
    [[nodiscard]] ConstBatch residuals() const { return residuals_; }
    /// [count, all weights]: the residuals or EF21's estimates, for rows that change hands between rounds.
    [[nodiscard]] Batch kept() const { return rules_.feedback == Feedback::ef21 ? estimates_ : residuals_; }

private:
    [[nodiscard]] Feedback feedback_on(const Channel& channel) const {
        return channel.compressed ? rules_.feedback : Feedback::none;
    }
    [[nodiscard]] Update update(const Step& step, const Channel& channel, const Input& input) const;
    void form(const Step& step, const Channel& channel, const Input& input) const;
    [[nodiscard]] ConstBatch values(const Step& step, const Channel& channel, const Input& input) const;

    Rules rules_;
    Batch velocities_;   // [count, length]
    Batch residuals_;    // [count, length]: e
    Batch estimates_;    // [count, length]: EF21's h
    Batch differences_;  // [slots, length]: EF21's p − h
};

}  // namespace gradwire
