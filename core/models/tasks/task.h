#pragma once

#include <memory>
#include <optional>

#include "core/backend/run_memory.h"
#include "core/base/settings/catalog.h"
#include "core/base/support/stop.h"
#include "core/data/inputs.h"
#include "core/models/metrics.h"
#include "core/models/tasks/client_report.h"

namespace gradwire {

/// What is known of a task before it starts.
struct TaskFacts {
    std::vector<Tensor> weights;
    std::vector<Tensor> statistics;  ///< Saved with the weights, but not trained.
    double flops_per_round = 0;      ///< Of the busiest worker.
    double epochs_per_round = 0;     ///< 0 without data.
    std::string data_fingerprint;
    std::vector<std::size_t> share_sizes;  ///< Per worker. An objective counts as one example each.
    double flops_per_example = 0;
    std::size_t smallest_batch = 1;
    std::vector<std::string> notes;  ///< On the data.
    bool has_validation = false;
    double loss_unit = 1;                ///< What turns a summed loss per example into the metrics' loss.
    std::size_t tokens_per_example = 0;  ///< Of a text.
    bool is_convex = false;              ///< Task::curvature() then tells more.
    bool can_flip_labels = false;
    bool pads_batches = false;      ///< It wants those of unequal sizes in one LocalBatch.
    bool is_convolutional = false;  ///< Mostly. Idle threads cannot help then, so its slots are not limited.
};

/// Of a function f that is the mean of the workers' fᵢ.
struct Curvature {
    double smoothness = 1;  ///< L of f.
    double largest = 1;     ///< The largest Lᵢ,
    double typical = 1;     ///< and their root mean square.
    double convexity = 1;   ///< μ
};

/// One batch for each of some clients in a federated round. Its views have a row for each.
struct LocalBatch {
    Group group;                            ///< Their places in the round's cohort.
    std::span<const std::uint32_t> cohort;  ///< Who is at each place.
    Rows<const std::uint32_t> cohort_on_backend;
    std::size_t examples = 0;
    std::span<const std::uint32_t> sizes;  ///< If given, only so many of each row's examples count, perhaps none.
    std::size_t epoch = 0;
    std::size_t offset = 0;  ///< From the start of that epoch, for a batch of `examples`.
    std::uint64_t seed = 0;  ///< Of this round, for the order of the examples.
    ConstBatch weights;
    Batch gradients;
    Batch statistics;
    Rows<double> totals;  ///< As in TaskOps::cross_entropy().
    PlainStep step;       ///< If it has weights, the task may take it, and `gradients` is then only room.
};

/// A model's values in host memory, as flat vectors.
struct ModelValues {
    std::vector<float> weights;
    std::vector<float> statistics;
};

/// What a classifier makes of the test set.
struct Predictions {
    std::vector<std::string> classes;
    std::vector<std::int32_t> labels;
    std::vector<float> scores;  ///< [examples, classes]; their softmax is the probabilities.
};

/// What the workers minimize: the first step of a round, and the evaluation.
class Task {
public:
    virtual ~Task() = default;

    [[nodiscard]] virtual TaskFacts facts() const = 0;
    [[nodiscard]] virtual ModelValues initial_values() const = 0;
    /// What a user needs, besides the weights, to apply the model.
    [[nodiscard]] virtual Value description() const { return {}; }
    /// Brings the data to the backend.
    virtual void start(std::span<const float> statistics) = 0;
    /// With a row of weights for all or for each. May be called for several groups at once.
    virtual void gradients(std::size_t round, Group workers, ConstBatch weights, Batch gradients) const = 0;
    /// On the same batch at other weights, without a trace in the losses or the statistics. True if it has taken the
    /// step with them, and `again` was only room.
    [[nodiscard]] virtual bool gradients_again(std::size_t round, Group workers, ConstBatch weights, Batch again,
                                               const PlainStep& /*step*/) const {
        gradients(round, workers, weights, again);
        return false;
    }
    /// After start().
    [[nodiscard]] virtual Curvature curvature() const { return {}; }
    /// `rounds` have passed since the last evaluation. Empty, with nothing changed, if it was stopped.
    virtual std::optional<Metrics> evaluate(ConstBatch weights, std::size_t rounds, const StopFlag& stop) = 0;
    /// [workers, statistics]; in federated mode the server's alone.
    [[nodiscard]] virtual Batch kept_statistics() const { return {}; }
    /// [1, statistics]: what evaluate() and client_reports() use.
    [[nodiscard]] virtual Batch mean_statistics() const { return {}; }

    /// In place of gradients(), in federated mode. True if it has taken the batch's step.
    [[nodiscard]] virtual bool local_gradients(const LocalBatch& batch) const = 0;
    /// Each worker's data, and how well these weights class it.
    virtual std::vector<ClientReport> client_reports(ConstBatch /*weights*/) { return {}; }
    /// Without classes if the task has none.
    virtual Predictions predict(ConstBatch /*weights*/) { return {}; }
};

struct TaskContext {
    const Settings& settings;
    std::uint64_t seed;
    Inputs& inputs;
    RunMemory& memory;
};

using RegisteredTask = Registered<models, std::unique_ptr<Task>(const TaskContext&)>;

// network_task.cpp
/// The mean loss of a network on the run's data. `layers` has passed checked_layer_list().
std::unique_ptr<Task> make_network_task(const TaskContext& context, const Value& layers);

// model_files.cpp
/// The arrays of a file as flat vectors. Refuses a file whose names or shapes are not exactly the model's.
ModelValues match_arrays(const std::vector<NamedArray>& given, const TaskFacts& model, const Place& file);

/// Refuses weights that were trained with other characters or heads, or on some of the same columns but with other
/// features for them. Both are descriptions.
void require_same_inputs(const Value& saved, const Value& present, const Place& file);

}  // namespace gradwire
