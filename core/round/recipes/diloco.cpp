#include "core/round/recipes/server_step.h"

namespace gradwire {
namespace {

std::unique_ptr<Optimizer> make_outer_momentum(const Optimizer::Context& context) {
    return std::make_unique<ServerStep>(context.settings.single("method.outer_learning_rate"),
                                        SgdStep{.velocity = context.state("outer.velocity"),
                                                .momentum = context.settings.single("method.outer_momentum"),
                                                .nesterov = true});
}

const RegisteredPart<Optimizer> outer_momentum{{.name = "outer-momentum", .help = "m = βm + Δ; x −= s(Δ + βm)."},
                                               make_outer_momentum};

const bool diloco = add_method(
    named_methods,
    {.name = "diloco",
     .help = "Local steps, and Nesterov's momentum on their mean change. With fragments it is the streaming form.",
     .source = "Douillard et al. 2023 and 2025",
     .options = {sync_option(50), outer_rate_option(0.7), Option::real("outer_momentum", 0.9, Range::below(0, 1), "β."),
                 Option::integer("fragments", 1, Range::between(1, 1000),
                                 "Runs of layers, of about equal size, that are exchanged in turn."),
                 Option::integer("overlap", 0, Range::between(0, 1e9), "Steps that go on while a fragment travels."),
                 Option::real("mix", 0.5, Range::between(0, 1), "α in w = αw + (1 − α)x, when it has arrived.")
                     .only({[](const Settings& settings) { return settings.count("method.overlap") > 0; },
                            "with an overlap"})},
     .without = {"optimizer.momentum_at", "compression.rescale_residual"},
     .known_as = {{"streaming-diloco", "fragments and an overlap"}},
     .parts = {"periodic", "own-steps", "outer-momentum"}});

}  // namespace
}  // namespace gradwire
