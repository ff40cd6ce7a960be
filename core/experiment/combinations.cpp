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

void check_federated(const Settings& settings) {
    const auto refuse_if = [&](bool applies, const char* key, const char* reason) {
        if (applies) {
            settings.refuse(key, reason);
        }
    };
    const bool trains_locally = !settings.is("federated.algorithm", "fedsgd");
    refuse_if(settings.has("training.epochs"), "training.epochs",
              "but a federated run's length is training.rounds. Passes within a round are federated.local_epochs.");
    refuse_if(trains_locally && !settings.is("optimizer.name", "sgd"), "optimizer.name",
              R"(but clients train with "sgd". For an adaptive server, use algorithm = "fedadam", or "fedsgd".)");
    refuse_if(trains_locally && settings.is("optimizer.weight_decay_mode", "momentum"), "optimizer.weight_decay_mode",
              R"(whose momentum would start again every round on the clients. Use "coupled" or "plain".)");
    refuse_if(settings.is("optimizer.momentum_at", "worker"), "optimizer.momentum_at",
              R"(which is for data-parallel mode. Here momentum is the clients' own, or with "fedsgd" the server's.)");
    refuse_if(settings.is("network.topology", "ring"), "network.topology", "but federated rounds need a server.");
    refuse_if(settings.count("network.workers_per_node") > 1, "network.workers_per_node",
              "but in federated mode every client is a machine of its own.");
    refuse_if(settings.is("network.device", "measured"), "network.device",
              "but clients' times come from declared speeds. Name a profile, or set network.compute_time.");
}

}  // namespace

void check_combinations(const Settings& settings) {
    if (settings.is("training.mode", "federated")) {
        check_federated(settings);
    }
    check_optimizer(settings.section("optimizer"));
    if (!settings.is("aggregation.scheme", "plain") && !settings.is("compression.compressor", "none")) {
        settings.refuse("aggregation.scheme",
                        R"(whose server adds masked packets without decoding them, so they cannot be )"
                        R"(compressed. Use compressor = "none".)");
    }
    if (!settings.is("aggregation.scheme", "plain") && settings.is("network.topology", "ring")) {
        settings.refuse("aggregation.scheme", "which needs a server to remove the masks. A ring has none.");
    }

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
