#include "core/round/recipes/server_step.h"

namespace gradwire {
namespace {

std::unique_ptr<Optimizer> make_server_momentum(const Optimizer::Context& context) {
    return std::make_unique<ServerStep>(context,
                                        SgdStep{.velocity = context.state("server.velocity"),
                                                .momentum = context.settings.single("federated.server_momentum")});
}

const RegisteredPart<Optimizer> server_momentum{{.name = "server-momentum", .help = "v = βv + Δ; x += sv."},
                                                make_server_momentum};

const bool fedavgm =
    add_method(algorithms, {.name = "fedavgm",
                            .help = "FedAvg with momentum on the server.",
                            .source = "Hsu et al. 2019",
                            .options = {Option::real("server_momentum", 0.9, Range::below(0, 1), "β in v = βv + Δ.")},
                            .parts = {"server-momentum"}});

}  // namespace
}  // namespace gradwire
