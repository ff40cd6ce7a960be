#include "core/methods/optimizers/optimizer.h"

namespace gradwire {
namespace {

class Sgd final : public Optimizer {
public:
    explicit Sgd(const Context& context)
        : step_{.momentum = context.settings.single("optimizer.momentum"),
                .nesterov = context.settings.flag("optimizer.nesterov")} {
        if (step_.momentum > 0 && !context.settings.is("optimizer.momentum_at", "worker")) {
            step_.velocity = context.state("sgd.velocity");
        }
        if (step_.momentum > 0 && context.settings.is("optimizer.weight_decay_mode", "momentum")) {
            step_.decay_velocity = context.state("sgd.decay_velocity");
        }
    }

    [[nodiscard]] OptimizerStep step_for(const Descent& descent, std::size_t /*count*/) const override {
        SgdStep now = step_;
        now.descent = descent;
        return now;
    }
    /// All workers at once.
    void step_own(VectorOps& vectors, const OwnStep& own) const override {
        if (step_.decay_velocity) {
            Optimizer::step_own(vectors, own);
            return;
        }
        if (own.coupled_decay > 0 || step_.velocity) {
            vectors.form_update({own.gradients, own.coupled_decay > 0 ? own.weights : Batch{}, own.coupled_decay,
                                 step_.velocity.rows(own.state_row, own.workers.count), step_.momentum, step_.nesterov,
                                 own.gradients});
        }
        vectors.combine(1 - (own.rate * own.plain_decay), own.weights, -own.rate, own.gradients, own.weights);
    }
    [[nodiscard]] bool is_plain() const override { return step_.momentum == 0; }

private:
    SgdStep step_;
};

const RegisteredOptimizer sgd{
    {.name = "sgd",
     .help = "Stochastic gradient descent. In embedding mode it steps the touched rows alone.",
     .source = "as torch.optim.SGD",
     .options = {Option::real("momentum", 0, Range::below(0, 1), "μ in m = μm + g."),
                 Option::flag("nesterov", false, "Step along g + μm, not m.")
                     .only({[](const Settings& settings) { return settings.real("optimizer.momentum") > 0; },
                            "with a momentum above 0"})},
     .known_as = {{"sparse-sgd", ""}},
     .steps_rows = true},
    make_part<Sgd>};

}  // namespace
}  // namespace gradwire
