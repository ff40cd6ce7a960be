#include "core/round/federated/roster.h"

#include "core/base/support/random.h"
#include "core/base/support/text.h"

namespace gradwire {

Roster::Roster(const Settings& settings, std::vector<std::size_t> share_sizes, std::size_t smallest_batch,
               std::uint64_t seed)
    : shares_(std::move(share_sizes)),
      batching_(Batching::of(settings, smallest_batch)),
      per_round_(settings.count_or("federated.clients_per_round", shares_.size())),
      epochs_(settings.count_or("federated.local_epochs", 1)),
      local_steps_(settings.count_or("federated.local_steps", 1)),
      dropout_(settings.real("federated.dropout")),
      seed_(seed) {
    if (per_round_ > clients()) {
        settings.refuse("federated.clients_per_round", "but the run has only " + counted(clients(), "client") + '.');
    }
}

std::size_t Roster::idle_clients() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(shares_, [&](std::size_t share) { return batching_.examples(share) == 0; }));
}

std::size_t Roster::steps_per_epoch(std::size_t client) const {
    const std::size_t batch = batching_.examples(shares_[client]);
    if (batch == 0 || !batching_.by_epochs) {
        return batch == 0 ? 0 : local_steps_;
    }
    const std::size_t whole = shares_[client] / batch;
    return whole + (batching_.examples(shares_[client], whole * batch) == 0 ? 0 : 1);
}

std::size_t Roster::examples_per_round(std::size_t client) const {
    const std::size_t in_whole_batches = steps_per_epoch(client) * batching_.examples(shares_[client]);
    return epochs_ * (batching_.by_epochs ? std::min(in_whole_batches, shares_[client]) : in_whole_batches);
}

Cohort Roster::draw(std::size_t round) const {
    const auto number = static_cast<std::uint32_t>(round);
    const Permutation order(clients(), RandomStream{seed_, Purpose::sampling, number}.digest());
    const RandomStream absence{seed_, Purpose::absence, number};
    Cohort cohort;
    for (std::size_t place = 0; place < per_round_; ++place) {
        if (const std::uint32_t client = order[place]; steps(client) != 0) {
            (absence.uniform(client) < dropout_ ? cohort.dropouts : cohort.members).push_back(client);
        }
    }
    std::ranges::sort(cohort.members, {}, [&](std::uint32_t client) { return std::pair(~shares_[client], client); });
    return cohort;
}

}  // namespace gradwire
