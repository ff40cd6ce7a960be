#pragma once

#include "core/backend/run_memory.h"
#include "core/base/support/function_ref.h"
#include "core/methods/part.h"

namespace gradwire {

/// A step of some workers on their own weights. All views are [workers, n].
struct OwnStep {
    Group workers;  ///< Their state lies in their slots.
    Batch gradients;
    Batch weights;
    float rate;
    float coupled_decay;
    float plain_decay;
    std::span<const std::size_t> counts;  ///< Per worker: which of its steps this is, from 1.
};

/// One rule for three uses: the step with an aggregate, a worker's own steps, and the rows of a table.
class Optimizer {
public:
    using Kind = Optimizer;
    static constexpr Role role = Role::optimizer;

    struct Context {
        const Settings& settings;
        FunctionRef<Batch(const std::string& name)> state;  ///< Zeroed rows of the weights' length.
    };

    virtual ~Optimizer() = default;

    /// With the first row of its state. Steps count from 1. Coupled weight decay has acted earlier.
    [[nodiscard]] virtual OptimizerStep step_for(const Descent& descent, std::size_t count) const = 0;
    virtual void step_own(VectorOps& vectors, const OwnStep& step) const;
    /// Only the rule and its constants.
    [[nodiscard]] virtual RowStep row_rule() const { return {}; }
    /// Whether a step is nothing but x −= rate·g.
    [[nodiscard]] virtual bool is_plain() const { return false; }
};

using RegisteredOptimizer = Registered<optimizers, std::unique_ptr<Optimizer>(const Optimizer::Context&)>;

/// The one of optimizer.name.
std::unique_ptr<Optimizer> make_optimizer(const Optimizer::Context& context);

/// optimizer.weight_decay if it is coupled, or else 0; and the other way round.
float coupled_decay(const Settings& settings);
float final_decay(const Settings& settings);

/// Refuses anything but two numbers.
std::pair<double, double> adam_betas(const Settings& settings, const std::string& key);

}  // namespace gradwire
