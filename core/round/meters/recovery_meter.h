#pragma once

#include "core/round/flows/outbox.h"
#include "core/round/meters/meters.h"

namespace gradwire {

/// Follows the Recovery of a flow in which every machine sends in every round.
class RecoveryMeter {
public:
    struct Watched {
        const Link& link;
        const Outbox& wanted;
        ConstBatch aggregate;
        ConstBatch server_residual;
        float factor;  ///< The exact aggregate is this multiple of the sum.
        bool is_sum;   ///< The reducer aims at that.
    };

    RecoveryMeter(const RoundContext& run, const Watched& flow);

    /// Whether a round must keep what the machines wanted to send.
    [[nodiscard]] bool needs_wanted(bool measured_round) const {
        return !lossless_ && (measured_round || !from_residuals_);
    }

    void before_round(float carry);
    void after_round(bool measured_round);
    [[nodiscard]] Recovery read() const;

private:
    enum Sum : std::uint8_t { round_missing, round_exact, all_missing, all_exact, sums };

    void record(ConstBatch values, Sum sum) const { run_.backend.vectors().sum_squares(values, squares_.row(sum)); }

    const RoundContext& run_;
    Watched flow_;
    ConstBatch residuals_;
    bool lossless_;
    /// Under vanilla feedback, what is missing so far is what the residuals hold, so no round need be summed.
    bool from_residuals_;
    Batch applied_;  // The sum of all aggregates.
    Batch missing_;  // Σ (exact − applied), less what the residuals hold.
    Batch owed_;
    Rows<double> squares_;           // [sums, 1]
    Rows<double> residual_squares_;  // [machines, 1]
};

}  // namespace gradwire
