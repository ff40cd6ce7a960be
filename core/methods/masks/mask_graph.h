#pragma once

#include <vector>

#include "core/base/support/random.h"

namespace gradwire {

/// Who agrees on masks with whom, and holds shares of whose secrets: everyone, or as in Bell et al. 2020 the nearest
/// `neighbours` on a circle in random order.
class MaskGraph {
public:
    struct Size {
        std::size_t neighbours;
        std::size_t threshold;  ///< Of the shares that recover a secret.
    };

    /// An odd number of neighbours is for the complete graph alone.
    MaskGraph(std::size_t clients, const Size& size, std::uint64_t seed);

    /// The fewest neighbours that meet the paper's bounds, if each client is corrupt with chance 5% and fails with that
    /// chance: below 2⁻⁴⁰ that the server learns more than the sum, and 2⁻³⁰ that it cannot unmask. Else the complete
    /// graph with a majority.
    static Size sufficient(std::size_t clients, double failure);
    static Size complete(std::size_t clients) { return {std::max<std::size_t>(clients, 1) - 1, (clients / 2) + 1}; }

    [[nodiscard]] std::size_t clients() const { return clients_; }
    [[nodiscard]] std::size_t threshold() const { return size_.threshold; }
    [[nodiscard]] bool is_complete() const { return size_.neighbours + 1 >= clients_; }
    /// The client and its neighbours, rising.
    [[nodiscard]] const std::vector<std::size_t>& circle(std::size_t client) const {
        return circles_[is_complete() ? 0 : client];
    }
    [[nodiscard]] std::size_t place_in_circle(std::size_t client, std::size_t member) const;

private:
    std::size_t clients_;
    Size size_;
    std::vector<std::vector<std::size_t>> circles_;
};

}  // namespace gradwire
