#pragma once

#include "core/backend/run_memory.h"
#include "core/base/support/function_ref.h"
#include "core/base/support/tensor.h"
#include "core/methods/part.h"

namespace gradwire {

/// A step of some workers on their own weights. All views are [workers, n].
struct OwnStep {
    Group workers;
    std::size_t state_row;  ///< The first worker's.
    Batch gradients;
    Batch weights;
    float rate;
    float coupled_decay;
    float plain_decay;
    std::span<const std::size_t> counts;  ///< Per worker: which of its steps this is, from 1.
};

/// Whose step it is. Further rows of a Descent are those of the workers after that one.
struct Seat {
    std::size_t count = 1;  ///< Which of its steps, from 1.
    std::size_t state_row = 0;
    std::size_t slot = 0;
    std::span<const std::size_t> counts;  ///< In place of `count`, where the workers' differ.
};

/// One rule for three uses: the step with an aggregate, a worker's own steps, and the rows of a table.
class Optimizer {
public:
    using Kind = Optimizer;
    static constexpr Role role = Role::optimizer;

    struct Context {
        const Settings& settings;
        FunctionRef<Batch(const std::string& name)> state;  ///< Zeroed rows of the weights' length.
        std::span<const Tensor> tensors;
        RunMemory* memory = nullptr;  ///< For scratch; null for a table's rows.
        std::size_t slot_count = 1;
    };

    virtual ~Optimizer() = default;

    /// With the first row of its state. Steps count from 1. Coupled weight decay has acted earlier.
    [[nodiscard]] virtual OptimizerStep step_for(const Descent& descent, std::size_t count) const = 0;
    /// The same with the seat's rows of state and its counts.
    [[nodiscard]] virtual OptimizerStep step_at(const Descent& descent, const Seat& seat) const {
        return with_state_rows(step_for(descent, seat.count), seat.state_row);
    }
    virtual void step(VectorOps& vectors, const Descent& descent, const Seat& seat) const {
        vectors.take_step(step_at(descent, seat));
    }
    /// Whether step() is nothing more, so that a decoder can take it.
    [[nodiscard]] virtual bool may_fuse() const { return true; }
    /// Whether it follows optimizer.decay_on itself, as it must if its tensors have different rates.
    [[nodiscard]] virtual bool spares_vectors() const { return false; }
    virtual void step_own(VectorOps& vectors, const OwnStep& own) const;
    /// Only the rule and its constants.
    [[nodiscard]] virtual RowStep row_rule() const { return {}; }
    /// Whether a step is nothing but x −= rate·g.
    [[nodiscard]] virtual bool is_plain() const { return false; }
};

using RegisteredOptimizer = Registered<optimizers, std::unique_ptr<Optimizer>(const Optimizer::Context&)>;

/// The one of optimizer.name.
std::unique_ptr<Optimizer> make_optimizer(const Optimizer::Context& context);

/// For Part::check.
void check_decay(const Settings& settings);
/// For Method::fixes.
Settings::Map decoupled_decay(const Settings& settings);

/// optimizer.weight_decay if it is coupled, or else 0; and the other way round.
float coupled_decay(const Settings& settings);
float final_decay(const Settings& settings);
/// Whether coupled decay joins an aggregate once that is clipped, as in PyTorch, and not the senders' gradients.
bool decays_after_clipping(const Settings& settings);

// adaptive.cpp
Option epsilon_option(double preset);
Option betas_option(std::string_view preset);
std::unique_ptr<Optimizer> make_adam(const Optimizer::Context& context);

/// Refuses anything but two numbers.
std::pair<double, double> adam_betas(const Settings& settings, const std::string& key);

}  // namespace gradwire
