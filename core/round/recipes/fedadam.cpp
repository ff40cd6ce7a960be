#include "core/round/recipes/server_step.h"

namespace gradwire {
namespace {

std::unique_ptr<Optimizer> make_server_adam(const Optimizer::Context& context) {
    const auto [beta1, beta2] = adam_betas(context.settings, "federated.server_betas");
    return std::make_unique<ServerStep>(context,
                                        AdamStep{.mean = context.state("server.mean"),
                                                 .square = context.state("server.square"),
                                                 .mean_rate = static_cast<float>(1 - beta1),
                                                 .square_rate = static_cast<float>(1 - beta2),
                                                 .epsilon = context.settings.single("federated.server_epsilon")});
}

const RegisteredPart<Optimizer> server_adam{{.name = "server-adam", .help = "Adam along Δ, without bias correction."},
                                            make_server_adam};

const bool fedadam = add_method(
    algorithms,
    {.name = "fedadam",
     .help = "FedAvg with Adam on the server.",
     .source = "Reddi et al. 2021",
     .options = {Option::real("server_betas", {}, Range::below(0, 1), "Decay rates of the mean and of the mean square.")
                     .list("[0.9, 0.99]"),
                 Option::real("server_epsilon", 1e-3, Range::between(1e-30, 1e6),
                              "Added to the root in the denominator.")},
     .presets = {{"federated.server_learning_rate", {0.02}}},
     .parts = {"server-adam"}});

}  // namespace
}  // namespace gradwire
