#pragma once

#include "core/methods/optimizers/optimizer.h"

namespace gradwire {

/// A step with the mean of the workers' changes, at a rate that no schedule moves.
class ServerStep : public Optimizer {
public:
    ServerStep(float rate, const OptimizerStep& rule) : rate_(rate), rule_(rule) {}
    /// Along the clients' Δ = w − x: one against a gradient, at the rate −s.
    ServerStep(const Context& context, const OptimizerStep& rule)
        : ServerStep(-context.settings.single("federated.server_learning_rate"), rule) {}

    [[nodiscard]] OptimizerStep step_for(const Descent& descent, std::size_t /*count*/) const override {
        OptimizerStep step = rule_;
        std::visit([&](auto& rule) { rule.descent = {descent.gradient, descent.weights, rate_}; }, step);
        return step;
    }

private:
    float rate_;
    OptimizerStep rule_;
};

// What the methods whose workers step on their own have in common.

inline Option sync_option(std::int64_t preset) {
    return Option::integer("sync_every", preset, Range::between(1, 1e9), "H: the steps between two exchanges.");
}
inline Option outer_rate_option(double preset) {
    return Option::real("outer_learning_rate", preset, Range::above(0, 1e6), "s, which no schedule changes.");
}

}  // namespace gradwire
