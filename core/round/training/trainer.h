#pragma once

#include "core/round/training/training.h"

namespace gradwire {

/// One run in progress. Building it checks the settings against the data and takes its memory; start() fills that.
class Trainer : Immovable {
public:
    Trainer(const Settings& settings, std::uint64_t seed, Inputs& inputs, RunMemory& memory,
            Courier& courier = Courier::none());

    [[nodiscard]] std::size_t rounds() const { return training_->facts().rounds; }
    [[nodiscard]] const RunFacts& facts() const { return training_->facts(); }

    void start() { training_->start(); }
    /// After start(), and after the memory's states have been restored.
    void resume(const Position& position) { position_ = position; }
    [[nodiscard]] const Position& position() const { return position_; }

    void advance();
    /// Before the memory's states are saved.
    void catch_up() { training_->round().catch_up(); }
    /// How many rounds there are until the next that is evaluated, that one included.
    [[nodiscard]] std::size_t rounds_to_evaluation() const {
        return std::min(rounds() - position_.round, evaluate_every_ - (position_.round % evaluate_every_));
    }
    [[nodiscard]] bool evaluation_due() const {
        return position_.evaluated_round < position_.round && is_evaluated(position_.round);
    }
    /// Empty, and still due, if it was stopped.
    std::optional<Metrics> evaluate(const StopFlag& stop);

    std::vector<NamedArray> weights();
    /// The same without a copy. They can be read until the next round.
    std::vector<ArraySource> weight_sources() { return training_->weights(position_); }
    [[nodiscard]] Value description() const { return training_->description(); }
    /// After a round that is due for evaluation, and before that.
    void inspect(Inspection& inspection) { training_->inspect(inspection); }
    /// Of the last round.
    RoundSketch sketch() { return training_->round().sketch({position_.round, position_.timed}); }
    Predictions predict() { return training_->predict(position_); }
    /// Empty except in federated mode.
    std::vector<ClientReport> client_reports() { return training_->client_reports(); }
    /// Empty except in buffered rounds. Clients have the names in `reports`, or else their numbers.
    std::vector<ClientUpdates> client_updates(const std::vector<ClientReport>& reports);
    /// Empty except in embedding mode.
    std::vector<ShardReport> shard_reports() { return training_->shard_reports(); }

private:
    [[nodiscard]] bool is_evaluated(std::size_t round) const {
        return round % evaluate_every_ == 0 || round == rounds();
    }

    const Courier& courier_;
    std::unique_ptr<Training> training_;
    std::size_t evaluate_every_;
    Position position_;
};

/// Whether the losses or the weights are no longer finite.
bool has_diverged(const Metrics& metrics);

}  // namespace gradwire
