#pragma once

#include <vector>

#include "core/base/settings/option.h"

namespace gradwire {

/// Whom each worker hears. All hear equally many and are heard by as many, so equal weights on a worker and on those
/// whom it hears are doubly stochastic.
class GossipGraph {
public:
    GossipGraph(const Settings& settings, std::size_t workers);

    static Option option();

    [[nodiscard]] std::size_t degree() const { return moves_.size(); }
    [[nodiscard]] bool is_complete() const { return degree() + 1 == rows_ * columns_; }
    [[nodiscard]] float weight() const { return 1 / static_cast<float>(degree() + 1); }
    /// `which` is below the degree.
    [[nodiscard]] std::size_t neighbour(std::size_t worker, std::size_t which) const;
    [[nodiscard]] bool hears(std::size_t listener, std::size_t sender) const;

private:
    // Workers lie on a grid that wraps around, and each has its neighbours at the same moves down and across.
    std::size_t rows_ = 1;
    std::size_t columns_;
    std::vector<std::pair<std::size_t, std::size_t>> moves_;
};

}  // namespace gradwire
