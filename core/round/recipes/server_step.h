#pragma once

#include "core/methods/optimizers/optimizer.h"

namespace gradwire {

/// A server's step along the clients' mean change Δ: one against a gradient, at the rate −s.
class ServerStep : public Optimizer {
public:
    ServerStep(const Context& context, const OptimizerStep& rule)
        : rate_(-context.settings.single("federated.server_learning_rate")), rule_(rule) {}

    [[nodiscard]] OptimizerStep step_for(const Descent& descent, std::size_t /*count*/) const override {
        OptimizerStep step = rule_;
        std::visit([&](auto& rule) { rule.descent = {descent.gradient, descent.weights, rate_}; }, step);
        return step;
    }

private:
    float rate_;
    OptimizerStep rule_;
};

}  // namespace gradwire
