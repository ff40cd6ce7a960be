#include "core/methods/optimizers/optimizer.h"
#include <fmt/core.h>

namespace gradwire {
namespace {

const RegisteredPart<Optimizer> chosen_optimizer{{.name = "optimizer", .check = check_decay, .family = &optimizers},
                                                 make_optimizer};

}  // namespace

void check_decay(const Settings& settings) {
    if (!settings.is("optimizer.weight_decay_mode", "momentum")) {
        return;
    }
    if (!settings.is("optimizer.name", "sgd")) {
        settings.refuse("optimizer.weight_decay_mode",
                        fmt::format(R"(which needs the momentum of "sgd". With {}, use "coupled" or "plain".)",
                                    settings.text("optimizer.name")));
    }
    settings.refuse_if(settings.is("optimizer.decay_on", "matrices"), "optimizer.decay_on",
                       R"(but the decay's momentum spans all tensors. Use weight_decay_mode = "coupled" or "plain".)");
}

Settings::Map decoupled_decay(const Settings& /*settings*/) {
    return {{"optimizer.weight_decay_mode", {std::string("plain")}}};
}

void Optimizer::step_own(VectorOps& vectors, const OwnStep& own) const {
    if (own.coupled_decay > 0) {
        vectors.combine(1, own.gradients, own.coupled_decay, own.weights, own.gradients);
    }
    const bool counts_differ = std::ranges::min(own.counts) != std::ranges::max(own.counts);
    step(
        vectors, {own.gradients, own.weights, own.rate, own.plain_decay},
        {own.counts.front(), own.state_row, own.workers.slot, own.counts.first(counts_differ ? own.workers.count : 0)});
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

bool decays_after_clipping(const Settings& settings) {
    return settings.has("optimizer.clip_norm") && !settings.is("optimizer.momentum_at", "worker");
}

std::pair<double, double> adam_betas(const Settings& settings, const std::string& key) {
    const Value::List betas = settings.list(key);
    if (betas.size() != 2) {
        settings.refuse(key, "but must be two numbers, such as [0.9, 0.999].");
    }
    return {betas[0].number(), betas[1].number()};
}

}  // namespace gradwire
