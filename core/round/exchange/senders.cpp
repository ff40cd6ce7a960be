#include "core/round/exchange/senders.h"

namespace gradwire {

Feedback feedback_of(const Settings& settings) {
    if (settings.is("compression.error_feedback", "vanilla")) {
        return Feedback::vanilla;
    }
    return settings.is("compression.error_feedback", "ef21") ? Feedback::ef21 : Feedback::none;
}

Senders::Senders(const std::string& name, const Rules& rules, RunMemory& memory, std::size_t count, std::size_t length)
    : rules_(rules) {
    if (rules.momentum > 0) {
        velocities_ = memory.state(name + ".velocity", count, length, rules.holding);
    }
    if (rules.feedback == Feedback::vanilla) {
        residuals_ = memory.state(name + ".residual", count, length, rules.holding);
    }
    if (rules.feedback == Feedback::ef21) {
        estimates_ = memory.state(name + ".estimate", count, length, rules.holding);
        differences_ = memory.scratch(memory.backend().slot_count(count), length);
    }
}

Update Senders::update(const Step& step, const Channel& channel, const Input& input) const {
    Update update{.gradient = channel.part(input.gradients),
                  .decay = rules_.coupled_decay,
                  .velocity = channel.part(step.senders.own(velocities_)),
                  .momentum = rules_.momentum,
                  .nesterov = rules_.nesterov};
    if (rules_.coupled_decay > 0) {
        update.weights = channel.part(input.weights).repeated(step.senders.count);
    }
    if (input.keep && (update.weights || update.velocity)) {
        update.wanted = channel.part(input.gradients);
    }
    if (feedback_on(channel) == Feedback::vanilla) {
        // The residual stands for a weight change of η[t−1]·e that is still owed. The carry keeps that change the
        // same size when the schedule moves.
        update.residual = channel.part(step.senders.own(residuals_));
        update.carry = input.carry;
    }
    return update;
}

void Senders::form(const Step& step, const Channel& channel, const Input& input) const {
    Input kept = input;
    kept.keep = input.keep || feedback_on(channel) != Feedback::vanilla;
    if (const Update formed = update(step, channel, kept); formed.wanted || formed.residual) {
        step.backend.vectors().form_update(formed);
    }
}

ConstBatch Senders::values(const Step& step, const Channel& channel, const Input& input) const {
    if (feedback_on(channel) == Feedback::ef21) {
        const Batch difference = channel.part(step.senders.borrow(differences_));
        step.backend.vectors().combine(1, channel.part(input.gradients), -1, channel.part(step.senders.own(estimates_)),
                                       difference);
        return difference;
    }
    return channel.part(feedback_on(channel) == Feedback::vanilla ? step.senders.own(residuals_) : input.gradients);
}

void Senders::send(const Step& step, const Channel& channel, const Input& input, const Packets& packets) const {
    if (feedback_on(channel) == Feedback::ef21 ||
        !channel.codec->encode_fused(step, update(step, channel, input), packets)) {
        form(step, channel, input);
        conclude(step, channel, input, packets);
    }
}

void Senders::propose(const Step& step, const Channel& channel, const Input& input, Batch proposals) const {
    form(step, channel, input);
    channel.codec->propose(step, values(step, channel, input), proposals);
}

void Senders::conclude(const Step& step, const Channel& channel, const Input& input, const Packets& packets) const {
    channel.codec->encode(step, values(step, channel, input), packets);
    if (feedback_on(channel) == Feedback::vanilla) {  // e −= C(e)
        channel.codec->decode(step, packets, Target::add(channel.part(step.senders.own(residuals_)), -1));
    } else if (feedback_on(channel) == Feedback::ef21) {  // h += C(p − h)
        channel.codec->decode(step, packets, Target::add(channel.part(step.senders.own(estimates_)), 1));
    }
}

}  // namespace gradwire
