#pragma once

#include "core/methods/link/link.h"
#include "core/round/network/network_model.h"

namespace gradwire {

/// The way of batch norm's running statistics from the workers to their mean, which only an evaluation needs.
class StatisticsExchange {
public:
    StatisticsExchange(const Settings& settings, std::size_t workers, std::size_t length, std::uint64_t seed,
                       RunMemory& memory);

    /// `statistics` is [workers, length].
    void average(std::size_t round, Batch statistics, Batch mean);
    /// Adds what that many calls like the last one have sent and asked of the network.
    void account(std::size_t times, Traffic& traffic, Load& load) const;

private:
    Backend& backend_;
    Link link_;
    Rows<std::uint64_t> bytes_;  // [2, 1]: of the workers' packets, and of the server's, in all calls.
    std::size_t calls_ = 0;
};

}  // namespace gradwire
