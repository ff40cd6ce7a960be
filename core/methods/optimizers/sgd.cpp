#include "core/methods/optimizers/optimizer.h"

namespace gradwire {
namespace {

class Sgd final : public Optimizer {
public:
    Sgd(const Settings& options, RunMemory& memory, std::size_t length)
        : step_{.momentum = options.single("momentum"), .nesterov = options.flag("nesterov")} {
        if (step_.momentum > 0 && options.is("momentum_at", "server")) {
            step_.velocity = memory.state("sgd.velocity", 1, length);
        }
        if (step_.momentum > 0 && options.is("weight_decay_mode", "momentum")) {
            step_.decay_velocity = memory.state("sgd.decay_velocity", 1, length);
        }
    }

    [[nodiscard]] OptimizerStep step_for(const Descent& descent, std::size_t /*round*/) const override {
        SgdStep now = step_;
        now.descent = descent;
        return now;
    }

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
     .known_as = {{"sparse-sgd", ""}}},
    make_optimizer<Sgd>};

}  // namespace
}  // namespace gradwire
