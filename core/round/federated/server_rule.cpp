#include "core/round/federated/server_rule.h"

namespace gradwire {

ServerRule::ServerRule(const Settings& settings, std::size_t length, RunMemory& memory) {
    const Settings federated = settings.section("federated");
    if (federated.is("algorithm", "fedsgd")) {
        const Settings options = settings.section("optimizer");
        optimizer_ = RegisteredOptimizer::factory(options.text("name"))(options, memory, length);
        decay_ = options.is("weight_decay_mode", "coupled") ? 0 : options.single("weight_decay");
        return;
    }
    const Descent along{.rate = -federated.single("server_learning_rate")};
    if (federated.is("algorithm", "fedadam")) {
        const Value::List betas = federated.list("server_betas");
        if (betas.size() != 2) {
            federated.refuse("server_betas", "but must be two numbers, such as [0.9, 0.99].");
        }
        step_ = AdamStep{.descent = along,
                         .mean = memory.state("server.mean", 1, length),
                         .square = memory.state("server.square", 1, length),
                         .mean_rate = static_cast<float>(1 - betas[0].number()),
                         .square_rate = static_cast<float>(1 - betas[1].number()),
                         .epsilon = federated.single("server_epsilon")};
    } else if (federated.is("algorithm", "fedavgm")) {
        step_ = SgdStep{.descent = along,
                        .velocity = memory.state("server.velocity", 1, length),
                        .momentum = federated.single("server_momentum")};
    } else {
        step_ = SgdStep{along};
    }
}

OptimizerStep ServerRule::step(ConstBatch mean, Batch weights, float rate, std::size_t update) const {
    if (optimizer_) {
        return optimizer_->step_for({mean, weights, rate, decay_}, update);
    }
    OptimizerStep step = step_;
    std::visit([&](auto& rule) { rule.descent = {mean, weights, rule.descent.rate}; }, step);
    return step;
}

}  // namespace gradwire
