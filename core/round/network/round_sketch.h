#pragma once

#include <vector>

#include "core/round/network/network_model.h"

namespace gradwire {

/// What one client has done for a round, on the network model's clock.
struct Trip {
    enum class Fate : std::uint8_t { in_time, late, dropout };

    std::uint32_t machine;
    Fate fate;
    double start;
    PhaseSeconds seconds;
    double bytes_down;
    double bytes_up;
};

/// A round as it looks from outside.
struct RoundSketch {
    /// A tensor's packets.
    struct Load {
        std::string tensor;
        std::size_t values;
        std::vector<std::size_t> bytes;  ///< Per sender.
    };

    Metrics totals;  ///< With this round; without those of the model.
    std::size_t machines = 0;
    std::vector<std::uint32_t> senders;
    std::vector<Load> loads;  ///< Of the dense vectors that were sent.
    std::vector<Trip> trips;  ///< In federated mode.
};

}  // namespace gradwire
