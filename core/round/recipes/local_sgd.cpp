#include "core/round/recipes/server_step.h"
#include "core/round/theory.h"

namespace gradwire {
namespace {

const RegisteredPart<Optimizer> outer_step{
    {.name = "outer-step", .help = "x −= s·Δ, with s = 1 unless the method has an outer rate."},
    [](const Optimizer::Context& context) -> std::unique_ptr<Optimizer> {
        const std::string key = "method.outer_learning_rate";
        return std::make_unique<ServerStep>(context.settings.has(key) ? context.settings.single(key) : 1.0F, SgdStep{});
    }};

const bool local_sgd =
    add_method(named_methods, {.name = "local-sgd",
                               .help = "Workers step on their own, and average their weights now and then.",
                               .source = "Stich 2019",
                               .options = {sync_option(10)},
                               .without = {"optimizer.momentum_at", "compression.rescale_residual"},
                               .known_as = {{"localsgd", ""}},
                               .parts = {"periodic", "own-steps", "outer-step"}});

/// Khaled, Mishchenko and Richtárik 2020, for unequal workers.
const bool local_sgd_step = add_proven_step("local-sgd", [](const Premises& p) {
    p.require_lossless();
    return 1 / (p.curvature.largest * std::max(4.0, 8 * (p.settings.real("method.sync_every") - 1)));
});

}  // namespace
}  // namespace gradwire
