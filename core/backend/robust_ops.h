#pragma once

#include "core/backend/rows.h"

namespace gradwire {

/// What robust rules and attacks compute across the senders' updates, one in each row.
class RobustOps {
public:
    virtual ~RobustOps() = default;

    /// The bytes of the one row that trimmed_mean() needs.
    [[nodiscard]] virtual std::size_t trimming_workspace(std::size_t /*senders*/) const { return 0; }
    /// Of each column, without its `trim` least and its `trim` greatest values. All must be finite.
    virtual void trimmed_mean(ConstBatch rows, std::size_t trim, Batch mean, Workspace workspace) = 0;
    /// squares[i][j] = ‖a[i] − b[j]‖², from the differences, so that near rows lose no digits.
    virtual void square_distances(ConstBatch a, ConstBatch b, Rows<double> squares) = 0;
    /// out = a·mean + b·unbiased deviation, of each column of the chosen rows. One row has the deviation 0.
    virtual void mix_moments(ConstBatch rows, Rows<const std::uint32_t> chosen, float a, float b, Batch out) = 0;
};

}  // namespace gradwire
