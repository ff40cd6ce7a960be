#include "core/training/trainer.h"

#include <algorithm>
#include <cmath>

#include "core/support/hash.h"
#include "core/training/batching.h"
#include "core/training/model_files.h"

namespace gradwire {
namespace {

std::size_t count_rounds(const Settings& settings, const TaskFacts& facts) {
    if (!settings.has("training.epochs")) {
        return settings.count("training.rounds");
    }
    // The factor keeps a quotient that is whole on paper from being rounded up.
    const double rounds = std::ceil(settings.real("training.epochs") / facts.epochs_per_round * (1 - 1e-14));
    if (rounds > 1e9) {
        settings.refuse("training.epochs", "which makes more than 1e9 rounds, the limit.");
    }
    return static_cast<std::size_t>(rounds);
}

}  // namespace

Trainer::Trainer(const Settings& settings, std::uint64_t seed, Inputs& inputs, RunMemory& memory)
    : backend_(memory.backend()),
      task_(RegisteredTask::factory(settings.text("model.name"))({settings, seed, inputs, memory})),
      facts_(task_->facts()),
      rounds_(count_rounds(settings, facts_)),
      evaluate_every_(settings.count_or("training.evaluate_every", ceil_div(rounds_, 20))),
      is_federated_(is_federated(settings)),
      method_((is_federated_ ? make_federated_rounds
                             : make_data_parallel_rounds)({settings, *task_, facts_, rounds_, seed, memory})) {
    if (settings.has("model.initial_weights")) {
        const std::string file = settings.text("model.initial_weights");
        try {
            given_values_ = match_arrays(inputs.weights(file), facts_, Place{file});
        } catch (const InputError& error) {
            throw InputError(settings.place_of("model.initial_weights"), error.what());
        }
    }
}

std::string Trainer::input_fingerprint() const {
    if (!given_values_) {
        return facts_.data_fingerprint;
    }
    return facts_.data_fingerprint + fingerprint(std::as_bytes(std::span(given_values_->weights))) +
           fingerprint(std::as_bytes(std::span(given_values_->statistics)));
}

void Trainer::start() {
    const ModelValues values = given_values_ ? *given_values_ : task_->initial_values();
    backend_.upload(values.weights, method_->weights());
    task_->start(values.statistics);
}

void Trainer::advance() {
    const Stopwatch stopwatch;
    const std::size_t round = ++position_.round;
    method_->train(round, is_evaluated(round), position_.timed);
    position_.wall_seconds += stopwatch.seconds();
}

std::optional<Metrics> Trainer::evaluate(const StopFlag& stop) {
    const Stopwatch stopwatch;
    std::optional<Metrics> metrics =
        task_->evaluate(method_->weights(), position_.round - position_.evaluated_round, stop);
    if (!metrics) {
        return std::nullopt;
    }
    metrics->merge(method_->metrics(position_.round, position_.timed));
    position_.evaluated_round = position_.round;
    position_.wall_seconds += stopwatch.seconds();
    (*metrics)["wall_seconds"] = position_.wall_seconds;
    return metrics;
}

std::vector<NamedArray> Trainer::weights() {
    return name_arrays({backend_.download(method_->weights()), task_->statistics()}, facts_);
}

std::vector<ClientReport> Trainer::client_reports() {
    return is_federated_ ? task_->client_reports(method_->weights()) : std::vector<ClientReport>{};
}

bool has_diverged(const Metrics& metrics) {
    return std::ranges::any_of(metrics, [](const auto& metric) {
        return (metric.first.ends_with("_loss") || metric.first == "weight_norm") && !std::isfinite(metric.second);
    });
}

}  // namespace gradwire
