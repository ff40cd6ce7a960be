#include "core/runs/experiment/combinations.h"

#include <fmt/core.h>

#include "core/runs/experiment/keys.h"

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

void check_embedding(const Settings& settings) {
    const auto refuse_if = [&](bool applies, const std::string& key, const char* reason) {
        if (applies) {
            settings.refuse(key, reason);
        }
    };
    refuse_if(!is_embedding_model(settings), "model.name",
              R"(which has no tables. The embedding mode trains "rgcn", "complex", "distmult" or "factorization".)");
    refuse_if(!settings.is("compression.compressor", "none"), "compression.compressor",
              R"(which is for dense tensors. To send fewer bits a row, set embedding.values to "float16" or "int8".)");
    refuse_if(settings.real("optimizer.weight_decay") > 0, "optimizer.weight_decay",
              "which would change every row in every round. model.regularization acts on the touched ones.");
    refuse_if(settings.has("optimizer.momentum") && settings.real("optimizer.momentum") > 0, "optimizer.momentum",
              R"(but sparse SGD keeps no state. "sparse-adam" has a momentum per row.)");
    refuse_if(settings.is("embedding.exchange", "all-reduce") && !settings.is("embedding.values", "float32"),
              "embedding.values", R"(but "all-reduce", the baseline, adds float32 values. Use "all-to-all".)");
    refuse_if(settings.is("network.device", "measured"), "network.device",
              "but the embedding mode does all workers' work at once. Name a profile, or set network.compute_time.");
    for (const auto& [key, value] : settings.values()) {
        refuse_if(
            key.ends_with("placement") && value.text() == "host" && !settings.has("optimizer.semantics"), key,
            R"(but a dense optimizer would stage the whole table in every round. Use "pinned", or a sparse one.)");
    }
}

void check_no_embedding(const Settings& settings) {
    if (is_embedding_model(settings)) {
        settings.refuse("training.mode",
                        fmt::format(R"(but "{}" trains tables. Use "embedding".)", settings.text("model.name")));
    }
    const char* reason = R"(which is for the tables of training.mode = "embedding".)";
    if (settings.has("optimizer.state_dtype")) {
        settings.refuse("optimizer.name", reason);
    }
    if (settings.is("data.name", "wordnet") || settings.is("data.name", "synthetic-ratings")) {
        settings.refuse("data.name", reason);
    }
}

}  // namespace

bool is_embedding_model(const Settings& settings) {
    return methods_of(models).at(settings.text("model.name")).presets.contains("training.mode");
}

void check_combinations(const Settings& settings) {
    if (has_tables(settings)) {
        check_embedding(settings);
        return;
    }
    check_no_embedding(settings);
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
