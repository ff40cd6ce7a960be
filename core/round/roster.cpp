#include "core/round/roster.h"

#include <fmt/core.h>

#include "core/base/support/text.h"

namespace gradwire {

Roster::Roster(const Settings& settings, std::vector<std::size_t> share_sizes, std::size_t smallest_batch)
    : shares_(std::move(share_sizes)),
      batching_(Batching::of(settings, smallest_batch)),
      per_machine_(settings.count_or("network.workers_per_node", 1)),
      seated_workers_(most_workers_a_round(settings, workers())),
      epochs_(settings.count_or("federated.local_epochs", 1)),
      local_steps_(settings.count_or("federated.local_steps", 1)) {
    if (workers() % per_machine_ != 0) {
        settings.refuse("network.workers_per_node",
                        fmt::format("which does not divide the {}. Every machine must hold the same number.",
                                    counted(workers(), "worker")));
    }
    for (const char* key : {"federated.clients_per_round", "federated.buffer", "federated.concurrency"}) {
        if (settings.count_or(key, 0) > workers()) {
            settings.refuse(key, "but the run has only " + counted(workers(), "client") + '.');
        }
    }
    if (settings.count_or("attack.workers", 0) >= workers()) {
        settings.refuse("attack.workers",
                        "but the run has only " + counted(workers(), "worker") + ", and one must be honest.");
    }
    if (seated_workers_ % per_machine_ != 0) {
        settings.refuse("federated.clients_per_round",
                        fmt::format("but whole machines of {} are sampled. Give a multiple of that.", per_machine_));
    }
}

std::size_t Roster::machine_workers(std::size_t machine) const {
    return sum_of(std::span(shares_).subspan(machine * per_machine_, per_machine_),
                  [&](std::size_t share) { return std::min<std::size_t>(batching_.examples(share), 1); });
}

std::size_t Roster::machine_share(std::size_t machine) const {
    return sum_of(std::span(shares_).subspan(machine * per_machine_, per_machine_),
                  [&](std::size_t share) { return batching_.examples(share) == 0 ? 0 : share; });
}

std::size_t Roster::steps_per_epoch(std::size_t worker) const {
    const std::size_t batch = batching_.examples(shares_[worker]);
    if (batch == 0 || !batching_.by_epochs) {
        return batch == 0 ? 0 : local_steps_;
    }
    const std::size_t whole = shares_[worker] / batch;
    return whole + (batching_.examples(shares_[worker], whole * batch) == 0 ? 0 : 1);
}

std::size_t Roster::examples_per_round(std::size_t worker) const {
    const std::size_t in_whole_batches = steps_per_epoch(worker) * batching_.examples(shares_[worker]);
    return epochs_ * (batching_.by_epochs ? std::min(in_whole_batches, shares_[worker]) : in_whole_batches);
}

}  // namespace gradwire
