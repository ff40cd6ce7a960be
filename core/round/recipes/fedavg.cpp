#include "core/round/recipes/server_step.h"

namespace gradwire {
namespace {

std::unique_ptr<Optimizer> make_adding(const Optimizer::Context& context) {
    return std::make_unique<ServerStep>(context, SgdStep{});
}

const RegisteredPart<Optimizer> add_change{{.name = "add-change", .help = "x += sΔ, with the server's rate s."},
                                           make_adding};

const bool fedavg = add_method(
    algorithms,
    {.name = "fedavg", .help = "The server adds the clients' mean change.", .source = "McMahan et al. 2017"});

}  // namespace
}  // namespace gradwire
