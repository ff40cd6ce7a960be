#include "core/round/network/gossip_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/support/text.h"

namespace gradwire {

Option GossipGraph::option() {
    return Option::choice(
        "graph", {"ring", "torus", "exponential", "complete"},
        "Whom a worker hears: the two beside it; the four around it on a grid; those 1, 2, 4, … places "
        "on; or all.");
}

GossipGraph::GossipGraph(const Settings& settings, std::size_t workers) : columns_(workers) {
    const bool is_torus = settings.is("method.graph", "torus");
    for (std::size_t rows = 2; is_torus && rows * rows <= workers; ++rows) {
        rows_ = workers % rows == 0 ? rows : rows_;
    }
    if (is_torus && rows_ == 1) {
        settings.refuse("method.graph",
                        fmt::format(R"(but {} make no grid. Use a number that is not prime, or "ring".)",
                                    counted(workers, "worker")));
    }
    columns_ /= rows_;
    std::set<std::pair<std::size_t, std::size_t>> moves;
    if (is_torus || settings.is("method.graph", "ring")) {
        moves = {{0, 1 % columns_}, {0, columns_ - 1}, {1 % rows_, 0}, {rows_ - 1, 0}};
    } else {
        const bool doubles = settings.is("method.graph", "exponential");
        for (std::size_t distance = 1; distance < workers; distance += doubles ? distance : 1) {
            moves.emplace(0, distance);
        }
    }
    moves.erase({0, 0});
    moves_.assign(moves.begin(), moves.end());
}

std::size_t GossipGraph::neighbour(std::size_t worker, std::size_t which) const {
    const auto [down, across] = moves_[which];
    return (((worker / columns_) + down) % rows_ * columns_) + ((worker + across) % columns_);
}

bool GossipGraph::hears(std::size_t listener, std::size_t sender) const {
    return std::ranges::binary_search(moves_,
                                      std::pair((rows_ + (sender / columns_) - (listener / columns_)) % rows_,
                                                (columns_ + (sender % columns_) - (listener % columns_)) % columns_));
}

}  // namespace gradwire
