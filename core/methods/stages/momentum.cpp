#include "core/methods/stages/momentum.h"
#include <fmt/core.h>
#include "core/methods/masks/schemes.h"
#include "core/methods/optimizers/optimizer.h"

namespace gradwire {
namespace {

class CoupledDecay final : public Stage {
public:
    explicit CoupledDecay(const Context& context)
        : decay_(context.settings.single("optimizer.weight_decay")),
          spares_vectors_(context.settings.is("optimizer.decay_on", "matrices")) {}

    [[nodiscard]] Traits traits() const override { return {.is_fused = true}; }
    void shape(const Sending& sending, Update& update) const override {
        if (!spares_vectors_ || sending.channel.tensor.shape.size() > 1) {
            update.weights = sending.channel.part(sending.weights).repeated(sending.step.senders.count);
            update.decay = decay_;
        }
    }

private:
    float decay_;
    bool spares_vectors_;
};

void require_tensors_apart(const Settings& settings) {
    settings.refuse_if(
        settings.is("optimizer.decay_on", "matrices") &&
            (is_masked(settings) || settings.is("compression.granularity", "model")),
        "optimizer.decay_on",
        R"(but coupled decay is added to a vector that holds all tensors. Use weight_decay_mode = "plain".)");
}

const RegisteredPart<Stage> decay_stage{{.name = "weight-decay",
                                         .help = "Adds λx to the gradient.",
                                         .picked =
                                             [](const Settings& s) {
                                                 return s.is("optimizer.weight_decay_mode", "coupled") &&
                                                        s.is("training.mode", "data-parallel") &&
                                                        !decays_after_clipping(s);
                                             },
                                         .check = require_tensors_apart,
                                         .rank = -2},
                                        make_part<CoupledDecay>};

void require_momentum(const Settings& settings) {
    if (!settings.is("optimizer.name", "sgd")) {
        settings.refuse("optimizer.momentum_at",
                        fmt::format("but {} has no momentum that workers could apply before compressing. "
                                    R"(Use momentum_at = "server", or "sgd".)",
                                    settings.text("optimizer.name")));
    }
}

const RegisteredPart<Stage> worker_momentum{
    {.name = "momentum",
     .help = "Each sender applies the momentum to its own gradients.",
     .key = "optimizer.momentum_at",
     .picked = [](const Settings& s) { return s.is("optimizer.momentum_at", "worker"); },
     .needs = {{Asset::same_senders, "a sender's momentum must follow every round"}},
     .check = require_momentum,
     .rank = -1},
    make_part<Momentum>};

}  // namespace
}  // namespace gradwire
