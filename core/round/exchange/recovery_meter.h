#pragma once

#include "core/round/exchange/error_squares.h"
#include "core/round/exchange/exchange.h"

namespace gradwire {

struct Recovery {
    double round_error = 0;        ///< ‖applied − exact‖ / ‖exact‖ in the last measured round.
    double accumulated_error = 0;  ///< The same for the sums over all rounds.
    double residual_norm = 0;      ///< The root mean square of the machines' residual norms.
    /// What the two errors are made of. All are 0 if nothing is compressed.
    ErrorSquares round_squares;
    ErrorSquares accumulated_squares;
};

/// Compares what an exchange delivers with the exact mean of what the machines wanted to send.
class RecoveryMeter {
public:
    RecoveryMeter(const Exchange& exchange, RunMemory& memory);

    /// Whether a round must keep what the machines wanted to send.
    [[nodiscard]] bool needs_wanted(bool measured_round) const {
        return !lossless_ && (measured_round || !from_residuals_);
    }

    void before_round(float carry);
    void after_round(bool measured_round);
    [[nodiscard]] Recovery read() const;

private:
    enum Sum : std::uint8_t { round_missing, round_exact, all_missing, all_exact, sums };

    /// The machines whose rows this rank adds up: its own, but in a measured round the leader has collected all.
    [[nodiscard]] Group machines_here(bool measured_round) const;
    /// owed_ = those machines' part of the mean residual, plus the server's where that is.
    void find_owed(Group machines);
    void record(ConstBatch values, Sum sum) const;

    Backend& backend_;
    const Exchange& exchange_;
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
