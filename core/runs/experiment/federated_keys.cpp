#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

bool has_clients(const Settings& settings) { return settings.is("training.mode", "federated"); }

bool trains_locally(const Settings& settings) {
    return has_clients(settings) && !settings.is("federated.algorithm", "fedsgd");
}

}  // namespace

std::vector<Option> federated_options() {
    const Condition federated{has_clients, "in federated mode"};
    const Condition local{trains_locally, R"(in federated mode, and not with "fedsgd")"};
    const Condition by_epochs{[](const Settings& s) { return trains_locally(s) && !s.has("federated.local_steps"); },
                              R"(in federated mode, without local_steps, and not with "fedsgd")"};
    const Condition fedprox{[](const Settings& s) { return s.is("federated.algorithm", "fedprox"); },
                            R"(with "fedprox")"};
    const Condition fedavgm{[](const Settings& s) { return s.is("federated.algorithm", "fedavgm"); },
                            R"(with "fedavgm")"};
    const Condition fedadam{[](const Settings& s) { return s.is("federated.algorithm", "fedadam"); },
                            R"(with "fedadam")"};
    const Condition misses_replies{[](const Settings& s) {
                                       return s.flag("compression.two_way") &&
                                              (s.has("federated.clients_per_round") || s.has("federated.deadline"));
                                   },
                                   "with two_way, and with clients_per_round or a deadline"};
    return {
        Option::choice("federated.algorithm", {"fedavg", "fedsgd", "fedprox", "scaffold", "fedavgm", "fedadam"},
                       "What clients compute, and how the server applies it.")
            .only(federated),
        Option::integer("federated.clients_per_round", {}, Range::between(1, 65536),
                        "How many are sampled; by default all.")
            .only(federated),
        Option::integer("federated.local_steps", {}, Range::between(1, 1e6),
                        "In place of local_epochs: batches per round.")
            .only(local),
        Option::integer("federated.local_epochs", 1, Range::between(1, 1e6), "Passes over a client's data per round.")
            .only(by_epochs),
        Option::real("federated.server_learning_rate", 1, Range::above(0, 1e6), "Multiplies the server's step.")
            .only(local)
            .but(fedadam, {0.02}),
        Option::real("federated.mu", 0.01, Range::between(0, 1e6), "The local gradient gains μ·(w − x).").only(fedprox),
        Option::real("federated.server_momentum", 0.9, Range::below(0, 1), "β in v = βv + Δ.").only(fedavgm),
        Option::real("federated.server_betas", {}, Range::below(0, 1),
                     "Decay rates of the mean and of the mean square.")
            .list("[0.9, 0.99]")
            .only(fedadam),
        Option::real("federated.server_epsilon", 1e-3, Range::between(1e-30, 1e6),
                     "Added to the root in the denominator.")
            .only(fedadam),
        Option::real("federated.dropout", 0, Range::between(0, 1), "The chance that a sampled client never reports.")
            .only(federated),
        Option::quantity("federated.deadline", Dimension::time, "",
                         "Clients whose modelled time is longer are left out.")
            .only(federated),
        Option::choice(
            "federated.catch_up", {"cheaper", "weights"},
            "What a client downloads that has missed replies: the shorter of those packets and the weights, or "
            "the weights, from a server that keeps only its last reply.")
            .only(misses_replies),
        Option::quantity("network.client_bandwidths", Dimension::bandwidth, "",
                         "The clients' own links, given out in turn; by default network.bandwidth.")
            .list("")
            .only(federated),
        Option::real("network.client_speeds", {}, Range::between(1e-9, 1e9),
                     "The clients' speeds as multiples of the device's, given out in turn; by default 1.")
            .list("")
            .only(federated),
    };
}

}  // namespace gradwire
