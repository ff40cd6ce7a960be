#include "core/methods/masks/mask_graph.h"

#include <cmath>

#include "core/base/support/lists.h"

namespace gradwire {
namespace {

/// The least t for which t or more of `trials` succeed with less than the chance `bound`.
std::size_t unlikely_count(std::size_t trials, double chance, double bound) {
    double log_term = static_cast<double>(trials) * std::log(chance);
    double tail = 0;
    for (std::size_t count = trials; count != 0; --count) {
        tail += std::exp(log_term);
        if (tail >= bound) {
            return count + 1;
        }
        log_term +=
            std::log(static_cast<double>(count) / static_cast<double>(trials - count + 1) * (1 - chance) / chance);
    }
    return 1;
}

}  // namespace

MaskGraph::MaskGraph(std::size_t clients, const Size& size, std::uint64_t seed) : clients_(clients), size_(size) {
    if (is_complete()) {
        circles_ = {indices_below(clients)};
        return;
    }
    const Permutation order(clients, seed);
    circles_.resize(clients);
    for (std::size_t seat = 0; seat < clients; ++seat) {
        std::vector<std::size_t>& circle = circles_[order[seat]];
        for (std::size_t offset = 0; offset <= size.neighbours; ++offset) {
            circle.push_back(order[(seat + clients + offset - (size.neighbours / 2)) % clients]);
        }
        std::ranges::sort(circle);
    }
}

MaskGraph::Size MaskGraph::sufficient(std::size_t clients, double failure) {
    constexpr double corruption = 0.05;
    const double leak = 0x1p-41 / static_cast<double>(clients);  // For each of two causes, and each client.
    const double loss = 0x1p-30 / static_cast<double>(clients);
    for (std::size_t neighbours = 2; neighbours + 1 < clients && corruption + failure < 1; neighbours += 2) {
        const std::size_t threshold = unlikely_count(neighbours, corruption, leak);
        const bool stays_connected = std::pow(corruption + failure, static_cast<double>(neighbours) / 2) < leak;
        if (stays_connected && threshold + unlikely_count(neighbours, failure, loss) <= neighbours + 1) {
            return {neighbours, threshold};
        }
    }
    return complete(clients);
}

std::size_t MaskGraph::place_in_circle(std::size_t client, std::size_t member) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(circle(client), member) - circle(client).begin());
}

}  // namespace gradwire
