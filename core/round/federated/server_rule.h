#pragma once

#include "core/methods/optimizers/optimizer.h"

namespace gradwire {

/// How the server turns the clients' mean into new weights.
class ServerRule {
public:
    ServerRule(const Settings& settings, std::size_t length, RunMemory& memory);

    /// `rate` is the schedule's, and `update` counts from 1 the rounds in which anyone reported.
    [[nodiscard]] OptimizerStep step(ConstBatch mean, Batch weights, float rate, std::size_t update) const;

private:
    std::unique_ptr<Optimizer> optimizer_;  // FedSGD's.
    float decay_ = 0;
    OptimizerStep step_;  // The others': a step against the gradient at the rate −s is one along Δ.
};

}  // namespace gradwire
