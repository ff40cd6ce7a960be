#include "core/runs/experiment/keys.h"

namespace gradwire {

std::vector<Option> privacy_options() {
    const Condition has_noise{
        [](const Settings& s) { return s.has("privacy.noise") || s.has("privacy.target_epsilon"); },
        "with noise or target_epsilon"};
    return {
        Option::real("privacy.noise", {}, Range::between(0, 1e6),
                     "z: the server adds normal noise of deviation z·clip to the sum. For federated mode."),
        Option::real("privacy.target_epsilon", {}, Range::above(0, 1e6),
                     "In place of noise: the ε that the run is to end at."),
        Option::real("privacy.clip", {}, Range::between(1e-12, 1e12), "S: the ℓ₂ bound on one client's whole update.")
            .but(has_noise, {1.0}),
        Option::real("privacy.delta", 1e-5, Range::between(1e-30, 0.5), "δ, for which ε is given.").only(has_noise),
    };
}

std::vector<Option> federated_options() {
    const Condition federated{is_federated, "in federated mode"};
    const Condition by_epochs{[](const Settings& s) { return is_federated(s) && !s.has("federated.local_steps"); },
                              "in federated mode, without local_steps"};
    const Condition misses_replies{
        [](const Settings& s) {
            return s.flag("compression.two_way") &&
                   (s.has("federated.clients_per_round") || s.has("federated.deadline") || s.has("federated.buffer"));
        },
        "with two_way, and with clients_per_round, a deadline or a buffer"};
    return {
        Option::integer("federated.clients_per_round", {}, Range::between(1, 65536),
                        "How many are sampled, with [privacy] on average; by default all.")
            .only(federated),
        Option::integer("federated.local_steps", {}, Range::between(1, 1e6),
                        "In place of local_epochs: batches per round.")
            .only(federated),
        Option::integer("federated.local_epochs", 1, Range::between(1, 1e6), "Passes over a client's data per round.")
            .only(by_epochs),
        Option::real("federated.server_learning_rate", 1, Range::above(0, 1e6), "Multiplies the server's step.")
            .only(federated),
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
