#include "core/round/training/trainer.h"

#include <algorithm>
#include <cmath>

#include "core/models/tasks/batching.h"

namespace gradwire {

std::size_t count_rounds(const Settings& settings, double epochs_per_round) {
    if (!settings.has("training.epochs")) {
        return settings.count("training.rounds");
    }
    // The factor keeps a quotient that is whole on paper from being rounded up.
    const double rounds = std::ceil(settings.real("training.epochs") / epochs_per_round * (1 - 1e-14));
    settings.refuse_if(rounds > 1e9, "training.epochs", "which makes more than 1e9 rounds, the limit.");
    return static_cast<std::size_t>(rounds);
}

Trainer::Trainer(const Settings& settings, std::uint64_t seed, Inputs& inputs, RunMemory& memory, Courier& courier)
    : courier_(courier),
      training_((has_tables(settings) ? make_embedding_training : make_dense_training)({settings, seed, inputs, memory},
                                                                                       courier)),
      evaluate_every_(rounds_between_evaluations(settings, rounds())) {}

void Trainer::advance() {
    const Stopwatch stopwatch;
    const std::size_t round = ++position_.round;
    training_->round().run(round, is_evaluated(round));
    training_->round().collect_times(position_.timed);
    position_.wall_seconds += stopwatch.seconds();
}

std::optional<Metrics> Trainer::evaluate(const StopFlag& stop) {
    const Stopwatch stopwatch;
    std::optional<Metrics> metrics = training_->evaluate(position_, stop);
    if (!metrics) {
        return std::nullopt;
    }

    metrics->merge(training_->round().metrics({position_.round, position_.timed}));
    position_.evaluated_round = position_.round;
    position_.wall_seconds += stopwatch.seconds();
    (*metrics)["wall_seconds"] = position_.wall_seconds;
    courier_.report(position_.round, *metrics);
    return metrics;
}

std::vector<NamedArray> Trainer::weights() { return transformed(weight_sources(), &ArraySource::whole); }

std::vector<ClientUpdates> Trainer::client_updates(const std::vector<ClientReport>& reports) {
    std::vector<ClientUpdates> all = training_->round().client_updates();
    for (std::size_t client = 0; client < all.size(); ++client) {
        all[client].name = reports.empty() ? std::to_string(client + 1) : reports[client].name;
    }
    return all;
}

bool has_diverged(const Metrics& metrics) {
    return std::ranges::any_of(metrics, [](const auto& metric) {
        return (metric.first.ends_with("_loss") || metric.first == "weight_norm") && !std::isfinite(metric.second);
    });
}

}  // namespace gradwire
