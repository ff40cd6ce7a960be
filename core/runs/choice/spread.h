#pragma once

#include <vector>

#include "core/models/metrics.h"

namespace gradwire {

/// A quantity over the finished seeds of a group.
struct Spread {
    double mean = 0;
    double deviation = 0;  ///< The sample's; 0 for one seed.
    std::size_t seeds = 0;

    static Spread of(const std::vector<double>& values);

    /// Whether the two ranges of mean ± deviation meet, or a table would show the same mean for both.
    [[nodiscard]] bool ties_with(const Spread& other, Unit unit) const;
};

}  // namespace gradwire
