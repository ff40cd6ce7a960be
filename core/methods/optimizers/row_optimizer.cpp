#include "core/methods/optimizers/row_optimizer.h"

#include <cmath>

#include "core/methods/optimizers/optimizer.h"

namespace gradwire {

RowOptimizer::RowOptimizer(const Settings& settings)
    : step_(make_optimizer({settings, [](const std::string& /*name*/) { return Batch{}; }})->row_rule()) {
    step_.half_state = settings.is("optimizer.state_dtype", "float16");
    step_.scales_small_squares = settings.is("optimizer.small_squares", "scaled");
    if (settings.has("optimizer.semantics")) {
        semantics_ = settings.is("optimizer.semantics", "dgl") ? Semantics::dgl : Semantics::torch;
    }
}

RowOptimizer RowOptimizer::dense() const {
    RowOptimizer dense = *this;
    dense.semantics_ = Semantics::dense;
    dense.step_.half_state = false;
    return dense;
}

RowStep RowOptimizer::step_for(double rate, std::size_t round) const {
    RowStep step = step_;
    if (step.rule == RowRule::adagrad && semantics_ == Semantics::dgl) {
        std::swap(step.inner_epsilon, step.outer_epsilon);
    }
    if (step.rule == RowRule::adam && !counts_steps_per_row()) {
        const auto t = static_cast<double>(round);
        const double root = std::sqrt(1 - std::pow(step.beta2, t));
        // PyTorch's SparseAdam adds ε before it corrects the root, and its Adam afterwards.
        rate *= (is_sparse() ? root : 1) / (1 - std::pow(step.beta1, t));
        step.root_factor = is_sparse() ? 1 : static_cast<float>(1 / root);
    }
    step.rate = static_cast<float>(rate);
    return step;
}

}  // namespace gradwire
