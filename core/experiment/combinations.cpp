#include "core/experiment/combinations.h"

#include <fmt/core.h>

namespace gradwire {
namespace {

void check_optimizer(const Settings& optimizer) {
    if (optimizer.has("momentum")) {
        return;
    }
    if (optimizer.is("momentum_at", "worker")) {
        optimizer.refuse("momentum_at",
                         fmt::format("but {} has no momentum that workers could apply before compressing. "
                                     R"(Use momentum_at = "server", or "sgd".)",
                                     optimizer.text("name")));
    }
    if (optimizer.is("weight_decay_mode", "momentum")) {
        optimizer.refuse("weight_decay_mode",
                         fmt::format(R"(which needs the momentum of "sgd". With {}, use "coupled" )"
                                     R"(or "plain".)",
                                     optimizer.text("name")));
    }
}

}  // namespace

void check_combinations(const Settings& settings) {
    check_optimizer(settings.section("optimizer"));
    if (settings.flag("compression.two_way") && settings.is("compression.error_feedback", "ef21")) {
        settings.refuse("compression.two_way",
                        "but EF21 needs every worker to know the exact mean of the estimates, "
                        R"(which a compressed reply loses. Use two_way = false, or "vanilla".)");
    }
    if (settings.flag("compression.two_way") && settings.is("network.topology", "ring")) {
        settings.refuse("compression.two_way",
                        "but a ring has no server whose reply could be compressed. "
                        R"(Use two_way = false, or topology = "parameter-server".)");
    }
}

}  // namespace gradwire
