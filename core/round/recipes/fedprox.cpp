#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

std::unique_ptr<Local> make_proximal(const Local::Context& context) {
    return std::make_unique<LocalSteps>(context, context.run.settings.single("federated.mu"));
}

const RegisteredPart<Local> proximal_steps{
    LocalSteps::part("proximal-steps", "Local steps whose gradient gains μ·(w − x)."), make_proximal};

const bool fedprox = add_method(
    algorithms, {.name = "fedprox",
                 .help = "FedAvg that holds clients near the server's weights.",
                 .source = "Li et al. 2020",
                 .options = {Option::real("mu", 0.01, Range::between(0, 1e6), "The local gradient gains μ·(w − x).")},
                 .parts = {"proximal-steps"}});

}  // namespace
}  // namespace gradwire
