#include "core/round/theory.h"

#include <fmt/core.h>

#include <cmath>

#include "core/methods/optimizers/schedule.h"

namespace gradwire {
namespace {

std::map<std::string, ProvenStep*>& proven_steps() {
    static std::map<std::string, ProvenStep*> known;
    return known;
}

std::string theory_name(const Settings& settings) {
    const char* key = settings.has("method.name") ? "method.name" : "compression.error_feedback";
    return settings.has(key) ? settings.text(key) : "none";
}

[[noreturn]] void refuse_theory(const Settings& settings, const std::string& reason) {
    settings.refuse("optimizer.learning_rate", "but " + reason + ". Give a number.");
}

/// Gradient descent; with compression DCGD, which ends near the optimum (Gorbunov, Hanzely and Richtárik 2020).
const bool plain_step = add_proven_step("none", [](const Premises& p) {
    return 1 / (p.is_lossless ? p.curvature.smoothness
                              : p.curvature.largest * (1 + (2 * p.unbiased_variance() / p.workers)));
});

/// Beznosikov et al. 2023.
const bool feedback_step =
    add_proven_step("vanilla", [](const Premises& p) { return p.known_contraction() / (28 * p.curvature.largest); });

/// Richtárik, Sokolov and Fatkhullin 2021, Theorem 2.
const bool ef21_step = add_proven_step("ef21", [](const Premises& p) {
    const double theta = 1 - std::sqrt(1 - p.known_contraction());
    const double beta = (1 - p.known_contraction()) / theta;
    return std::min(1 / (p.curvature.smoothness + (p.curvature.typical * std::sqrt(2 * beta / theta))),
                    theta / (2 * p.curvature.convexity));
});

}  // namespace

double Premises::unbiased_variance() const {
    if (variance == 0 && contraction < 1) {
        refuse_theory(settings,
                      R"(this proof needs an unbiased compressor: "dithering", or "randomk" with unbiased = true)");
    }
    return variance;
}

double Premises::known_contraction() const {
    if (contraction == 0) {
        refuse_theory(settings,
                      R"(this proof needs a known contraction, as "topk", "randomk", "onebit" and "dithering" have)");
    }
    return contraction;
}

void Premises::require_lossless() const {
    if (!is_lossless) {
        refuse_theory(settings, "this method's proof is for uncompressed packets");
    }
}

bool add_proven_step(const std::string& name, ProvenStep* step) { return proven_steps().emplace(name, step).second; }

void check_theory(const Settings& settings) {
    if (!has_proven_rate(settings)) {
        return;
    }
    // Each key must be absent or have this value.
    const std::vector<std::pair<std::string, std::string>> assumed{{"model.name", "convex"},
                                                                   {"training.mode", "data-parallel"},
                                                                   {"training.batch_size", "full"},
                                                                   {"aggregation.scheme", "plain"},
                                                                   {"aggregation.rule", "mean"},
                                                                   {"attack.kind", "none"},
                                                                   {"optimizer.name", "sgd"},
                                                                   {"compression.two_way", "false"},
                                                                   {"optimizer.schedule.kind", "constant"},
                                                                   {"network.intra_compressor", "none"}};
    for (const auto& [key, value] : assumed) {
        if (settings.has(key) && !settings.is(key, value)) {
            refuse_theory(settings, fmt::format("the proofs are for {} = {}, not {}", key, value, settings.text(key)));
        }
    }
    for (const char* key : {"optimizer.momentum", "optimizer.weight_decay", "optimizer.clip_norm", "stage.name"}) {
        if (settings.has(key) && (!settings.value(key).is_number() || settings.real(key) != 0)) {
            refuse_theory(settings, fmt::format("the proofs are for plain steps, without {}", key));
        }
    }
    if (!proven_steps().contains(theory_name(settings))) {
        refuse_theory(settings,
                      fmt::format(R"(gradwire knows no proven constant step for "{}")", theory_name(settings)));
    }
}

double proven_rate(const Settings& settings, const Curvature& curvature, const Link& link, std::size_t machines) {
    const Channel& channel = link.channels(false).front();  // The model has one tensor.
    const bool draws_alike = channel.traits.linear || settings.flag("compression.shared_seed") ||
                             std::ranges::any_of(settings.list("compression.rules"), [](const Value& rule) {
                                 return Settings(Settings::flatten(rule), {}).flag("shared_seed");
                             });
    return proven_steps().at(theory_name(settings))(
        {settings, curvature, draws_alike ? 1 : static_cast<double>(machines), !channel.compressed,
         channel.traits.is_unbiased ? channel.traits.variance : 0, channel.traits.contraction, link.chance_of_whole()});
}

}  // namespace gradwire
