#pragma once

#include <cstdint>
#include <vector>

#include "core/models/tasks/batching.h"

namespace gradwire {

/// Who was sampled for a round. Clients that have nothing to train on are in neither list.
struct Cohort {
    std::vector<std::uint32_t> members;  ///< The largest share first, so that equal batches lie together.
    std::vector<std::uint32_t> dropouts;
};

/// The clients, how much each trains in a round, and who is sampled.
class Roster {
public:
    Roster(const Settings& settings, std::vector<std::size_t> share_sizes, std::size_t smallest_batch,
           std::uint64_t seed);

    [[nodiscard]] std::size_t clients() const { return shares_.size(); }
    [[nodiscard]] std::size_t per_round() const { return per_round_; }
    [[nodiscard]] std::size_t share(std::size_t client) const { return shares_[client]; }
    [[nodiscard]] std::size_t idle_clients() const;
    [[nodiscard]] const Batching& batching() const { return batching_; }

    /// A round has epochs(), each of steps_per_epoch(); with local_steps it has one.
    [[nodiscard]] std::size_t epochs() const { return epochs_; }
    [[nodiscard]] std::size_t steps_per_epoch(std::size_t client) const;
    [[nodiscard]] std::size_t steps(std::size_t client) const { return epochs_ * steps_per_epoch(client); }
    [[nodiscard]] std::size_t examples_per_round(std::size_t client) const;

    [[nodiscard]] Cohort draw(std::size_t round) const;

private:
    std::vector<std::size_t> shares_;
    Batching batching_;
    std::size_t per_round_;
    std::size_t epochs_;
    std::size_t local_steps_;
    double dropout_;
    std::uint64_t seed_;
};

}  // namespace gradwire
