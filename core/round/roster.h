#pragma once

#include <vector>
#include "core/models/tasks/batching.h"

namespace gradwire {

/// The workers, how much each trains in a federated round, and the machines that hold them in equal runs.
class Roster {
public:
    Roster(const Settings& settings, std::vector<std::size_t> share_sizes, std::size_t smallest_batch);

    [[nodiscard]] std::size_t workers() const { return shares_.size(); }
    [[nodiscard]] std::size_t per_machine() const { return per_machine_; }
    [[nodiscard]] std::size_t machines() const { return workers() / per_machine_; }
    /// How many machines can take part in one round, and how many workers they hold.
    [[nodiscard]] std::size_t seats() const { return seated_workers_ / per_machine_; }
    [[nodiscard]] std::size_t seated_workers() const { return seated_workers_; }

    [[nodiscard]] std::size_t share(std::size_t worker) const { return shares_[worker]; }
    [[nodiscard]] bool is_idle(std::size_t worker) const { return batching_.examples(shares_[worker]) == 0; }
    /// These two count its workers that are not idle.
    [[nodiscard]] std::size_t machine_workers(std::size_t machine) const;
    [[nodiscard]] std::size_t machine_share(std::size_t machine) const;

    [[nodiscard]] const Batching& batching() const { return batching_; }
    /// A round has epochs(), each of steps_per_epoch(); with local_steps it has one.
    [[nodiscard]] std::size_t epochs() const { return epochs_; }
    [[nodiscard]] std::size_t steps_per_epoch(std::size_t worker) const;
    [[nodiscard]] std::size_t steps(std::size_t worker) const { return epochs_ * steps_per_epoch(worker); }
    [[nodiscard]] std::size_t examples_per_round(std::size_t worker) const;

private:
    std::vector<std::size_t> shares_;
    Batching batching_;
    std::size_t per_machine_;
    std::size_t seated_workers_;
    std::size_t epochs_;
    std::size_t local_steps_;
};

}  // namespace gradwire
