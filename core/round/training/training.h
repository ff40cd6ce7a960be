#pragma once

#include "core/base/support/array_source.h"
#include "core/methods/inspection.h"
#include "core/models/metrics.h"
#include "core/models/tasks/task.h"
#include "core/round/round.h"
#include "core/round/training/position.h"

namespace gradwire {

/// What is known of a run before it starts.
struct RunFacts {
    std::size_t rounds = 0;
    std::size_t workers = 0;
    std::size_t parameters = 0;
    std::string input_fingerprint;  ///< Identifies the content of every file that the run reads.
    std::vector<std::string> data_notes;
    std::vector<std::string> notes;  ///< Such as settings that have no effect on a run of this size.
    bool has_validation = false;
};

/// A model with the rounds that train it. Building one takes its memory; start() fills that.
class Training {
public:
    virtual ~Training() = default;

    [[nodiscard]] virtual const RunFacts& facts() const = 0;
    virtual void start() = 0;
    virtual Round& round() = 0;
    /// The model's own metrics, after a measured round. Empty, with nothing changed, if it was stopped.
    virtual std::optional<Metrics> evaluate(const Position& position, const StopFlag& stop) = 0;

    /// They can be read until the next round.
    virtual std::vector<ArraySource> weights(const Position& position) = 0;
    /// What a user needs, besides the weights, to apply the model.
    [[nodiscard]] virtual Value description() const { return {}; }
    /// After a measured round.
    virtual void inspect(Inspection& inspection) = 0;
    virtual std::vector<ClientReport> client_reports() { return {}; }
    virtual Predictions predict(const Position& /*position*/) { return {}; }
    virtual std::vector<ShardReport> shard_reports() { return {}; }
};

/// From training.rounds or training.epochs.
std::size_t count_rounds(const Settings& settings, double epochs_per_round);

/// Data-parallel or federated rounds on a Task.
std::unique_ptr<Training> make_dense_training(const TaskContext& context, Courier& courier);
std::unique_ptr<Training> make_embedding_training(const TaskContext& context, Courier& courier);

}  // namespace gradwire
