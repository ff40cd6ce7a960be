#pragma once

#include "core/data/graph/graph.h"
#include "core/models/embedding/lookup.h"
#include "core/models/tasks/task.h"

namespace gradwire {

/// A run of examples, in the order of their data set.
struct Stretch {
    std::size_t first;
    std::size_t count;

    /// The numbers of up to `most` of them, from `offset` on.
    [[nodiscard]] List part(std::size_t offset, std::size_t most) const;
};

/// How far the training behind some state has come.
struct History {
    std::size_t rounds = 0;
    std::size_t examples = 0;
};

/// A model's trained values, as evaluation sees them.
struct ModelView {
    FunctionRef<void(std::size_t table, Indices rows, Batch into)> read;
    std::span<const ConstBatch> weights;  ///< Each dense tensor as one row.
};

/// The local work of the embedding mode. Its loss is the mean over the examples of all workers.
class EmbeddingModel {
public:
    virtual ~EmbeddingModel() = default;

    [[nodiscard]] virtual const Examples& data() const = 0;
    [[nodiscard]] virtual std::span<const Lookup> lookups() const = 0;
    /// The dense tensors, which every worker holds, and their first values.
    [[nodiscard]] virtual std::vector<Tensor> weights() const { return {}; }
    [[nodiscard]] virtual std::vector<float> initial_weights() const { return {}; }

    /// Sets the touches for these examples: an equal run for each worker. Returns the FLOPs of all.
    virtual double choose(const List& examples, std::size_t round, Group own) = 0;
    /// For the workers that were `own`: from the lookups' rows to their gradients, and to their `weight_gradients`.
    virtual void learn(std::span<const ConstBatch> weights, Batch weight_gradients) = 0;
    /// The sum of the rounds' losses since the last call.
    virtual double take_loss() = 0;
    /// The metrics' names lack their "test_" or "validation_". It may return early if it is stopped.
    virtual Metrics score(Stretch examples, const ModelView& view, const StopFlag& stop) = 0;

    /// Values that are not trained, but saved and loaded with the rest.
    std::vector<NamedArray> constants;
    History earlier;  ///< Of the weights that the run starts from.
};

using RegisteredEmbeddingModel = Registered<models, std::unique_ptr<EmbeddingModel>(const TaskContext&)>;

/// Completes a model's description with what all models of this mode share.
Method embedding_model(Method own, std::size_t dimension, double deviation, const std::string& data_name);

Option regularization_option(double preset);

/// Per worker.
std::size_t batch_size_of(const Settings& settings, const Examples& data);

/// Takes its buffers, with room for `spare_rows` in evaluation. Each worker makes an equal run of the touches, unless
/// the model changes that.
Lookup make_lookup(const TableShape& shape, const TaskContext& context, std::size_t spare_rows = 0);

/// Adds factor·rows to the gradients.
void regularize(Backend& backend, const TouchedRows& touched, float factor);

/// The first of the totals, which are then 0 again.
double take_total(Backend& backend, Rows<double> totals);

}  // namespace gradwire
