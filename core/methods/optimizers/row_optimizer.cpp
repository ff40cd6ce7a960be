#include "core/methods/optimizers/row_optimizer.h"

#include <cmath>
#include <tuple>

namespace gradwire {

std::pair<double, double> adam_betas(const Settings& options) {
    const Value::List betas = options.list("betas");
    if (betas.size() != 2) {
        options.refuse("betas", "but must be two numbers, such as [0.9, 0.999].");
    }
    return {betas[0].number(), betas[1].number()};
}

RowOptimizer::RowOptimizer(const Settings& options)
    : step_{.half_state = options.is("state_dtype", "float16"),
            .scales_small_squares = options.is("small_squares", "scaled")} {
    if (options.has("semantics")) {
        semantics_ = options.is("semantics", "dgl") ? Semantics::dgl : Semantics::torch;
    }
    if (options.has("epsilon")) {
        step_.rule = options.has("betas") ? RowRule::adam : RowRule::adagrad;
        step_.outer_epsilon = options.single("epsilon");
    }
    if (step_.rule == RowRule::adam) {
        std::tie(step_.beta1, step_.beta2) = adam_betas(options);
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
