#include "core/methods/optimizers/optimizer.h"
#include <fmt/core.h>

namespace gradwire {
namespace {

void check_decay_mode(const Settings& settings) {
    if (settings.is("optimizer.weight_decay_mode", "momentum") && !settings.has("optimizer.momentum")) {
        settings.refuse("optimizer.weight_decay_mode",
                        fmt::format(R"(which needs the momentum of "sgd". With {}, use "coupled" or "plain".)",
                                    settings.text("optimizer.name")));
    }
}

const RegisteredPart<Optimizer> chosen_optimizer{
    {.name = "optimizer", .check = check_decay_mode, .family = &optimizers}, make_optimizer};

}  // namespace

void Optimizer::step_own(VectorOps& vectors, const OwnStep& step) const {
    if (step.coupled_decay > 0) {
        vectors.combine(1, step.gradients, step.coupled_decay, step.weights, step.gradients);
    }
    for (std::size_t row = 0; row < step.workers.count; ++row) {
        const Descent descent{step.gradients.row(row), step.weights.row(row), step.rate, step.plain_decay};
        vectors.take_step(with_state_row(step_for(descent, step.counts[row]), step.workers.slot + row));
    }
}

std::unique_ptr<Optimizer> make_optimizer(const Optimizer::Context& context) {
    return RegisteredOptimizer::factory(context.settings.text("optimizer.name"))(context);
}

float coupled_decay(const Settings& settings) {
    return settings.is("optimizer.weight_decay_mode", "coupled") ? settings.single("optimizer.weight_decay") : 0;
}

float final_decay(const Settings& settings) {
    return settings.single("optimizer.weight_decay") - coupled_decay(settings);
}

std::pair<double, double> adam_betas(const Settings& settings, const std::string& key) {
    const Value::List betas = settings.list(key);
    if (betas.size() != 2) {
        settings.refuse(key, "but must be two numbers, such as [0.9, 0.999].");
    }
    return {betas[0].number(), betas[1].number()};
}

}  // namespace gradwire
