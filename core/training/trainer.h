#pragma once

#include "core/training/pipeline.h"
#include "core/training/position.h"
#include "core/training/rounds.h"

namespace gradwire {

/// One run in progress. Building it checks the settings against the data and takes its memory; start() fills that.
class Trainer {
public:
    Trainer(const Settings& settings, std::uint64_t seed, Inputs& inputs, RunMemory& memory);
    Trainer(const Trainer&) = delete;
    Trainer& operator=(const Trainer&) = delete;
    ~Trainer() = default;

    [[nodiscard]] std::size_t rounds() const { return rounds_; }
    [[nodiscard]] std::size_t workers() const { return facts_.share_sizes.size(); }
    [[nodiscard]] const std::vector<std::string>& data_notes() const { return facts_.notes; }
    [[nodiscard]] std::size_t parameters() const { return total_length(facts_.weights); }
    [[nodiscard]] const std::vector<std::string>& notes() const { return method_->notes(); }
    /// Identifies the content of every file that the run reads.
    [[nodiscard]] std::string input_fingerprint() const;

    void start();
    /// After start(), and after the memory's states have been restored.
    void resume(const Position& position) { position_ = position; }
    [[nodiscard]] const Position& position() const { return position_; }

    void advance();
    [[nodiscard]] bool evaluation_due() const {
        return position_.evaluated_round < position_.round && is_evaluated(position_.round);
    }
    /// Empty, and still due, if it was stopped.
    std::optional<Metrics> evaluate(const StopFlag& stop);

    std::vector<NamedArray> weights();
    /// Empty except in federated mode.
    std::vector<ClientReport> client_reports();

private:
    [[nodiscard]] bool is_evaluated(std::size_t round) const {
        return round % evaluate_every_ == 0 || round == rounds_;
    }

    Backend& backend_;
    std::unique_ptr<Task> task_;
    TaskFacts facts_;
    std::optional<ModelValues> given_values_;
    std::size_t rounds_;
    std::size_t evaluate_every_;
    bool is_federated_;
    std::unique_ptr<Rounds> method_;
    Position position_;
};

/// Whether the losses or the weights are no longer finite.
bool has_diverged(const Metrics& metrics);

}  // namespace gradwire
