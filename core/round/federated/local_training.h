#pragma once

#include "core/round/federated/roster.h"
#include "core/round/rounds.h"

namespace gradwire {

/// What clients compute in a round.
class LocalTraining {
public:
    /// What they start from is [1, length]; what they send has a row per place in the cohort.
    struct Round {
        std::size_t number;
        float rate;
        std::span<const std::uint32_t> cohort;
        ConstBatch weights;
        Batch weight_changes;  ///< w − x, or with FedSGD the gradient.
        ConstBatch control;    ///< SCAFFOLD's c.
        Batch control_changes;
        ConstBatch statistics;
        Batch new_statistics;
    };

    LocalTraining(const RoundsContext& context, const Roster& roster);

    /// Before the round's groups.
    void seat(std::span<const std::uint32_t> cohort);
    /// May be called for several groups at once.
    void train(const Round& round, Group group) const;

    /// SCAFFOLD's cᵢ.
    [[nodiscard]] Batch control_of(std::size_t client) const { return controls_.row(client); }
    /// The summed loss of all batches since the last call.
    double take_loss();

private:
    [[nodiscard]] bool offers_step() const;
    /// True if the task has also taken the step.
    [[nodiscard]] bool find_gradients(const Round& round, LocalBatch batch) const;
    void descend(const Round& round, Group group, bool has_stepped) const;
    void take_steps(const Round& round, Group group) const;

    Backend& backend_;
    const Task& task_;
    const Roster& roster_;
    std::uint64_t seed_;
    bool sends_gradient_;
    float coupled_decay_;
    float plain_decay_;
    float momentum_;
    bool nesterov_;
    float mu_;
    Rows<std::uint32_t> cohort_;  // [1, per round]
    Rows<double> totals_;         // [per round, 2]
    Batch gradients_;             // [slots, length]
    Batch velocities_;            // [slots, length]
    Batch controls_;              // [clients, length]
};

}  // namespace gradwire
