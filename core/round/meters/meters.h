#pragma once

#include <cmath>
#include <numeric>
#include "core/backend/backend.h"
#include "core/methods/link/link.h"
#include "core/models/metrics.h"
#include "core/round/flows/outbox.h"

namespace gradwire {

/// ‖applied − exact‖² and ‖exact‖². Unlike their quotient, they add up over tensors and steps.
struct ErrorSquares {
    double missing = 0;
    double exact = 0;

    [[nodiscard]] double relative() const { return missing == 0 ? 0 : std::sqrt(missing / exact); }
    ErrorSquares& operator+=(const ErrorSquares& more) { return *this = {missing + more.missing, exact + more.exact}; }
};

/// The two of some values. It overwrites `exact`, and `squares` is [2, 1].
inline void compare(VectorOps& vectors, ConstBatch applied, Batch exact, Rows<double> squares) {
    vectors.sum_squares(exact, squares.row(1));
    vectors.combine(1, applied, -1, exact, exact);
    vectors.sum_squares(exact, squares.row(0));
}

/// Reads the pair that begins at this row.
inline ErrorSquares read_squares(Backend& backend, Rows<double> squares, std::size_t row = 0) {
    const std::vector<double> pair = backend.download(squares.rows(row, 2));
    return {pair[0], pair[1]};
}

/// How far the aggregate is from the exact mean of what the senders wanted to send. All is 0 if nothing is compressed.
struct Recovery {
    ErrorSquares round;                    ///< In the last measured round.
    ErrorSquares accumulated;              ///< Of the sums over all rounds.
    std::vector<double> residual_squares;  ///< Per sender.

    void report(Metrics& metrics) const {
        const double all = std::accumulate(residual_squares.begin(), residual_squares.end(), 0.0);
        metrics["recovery_error"] = round.relative();
        metrics["accumulated_error"] = accumulated.relative();
        metrics["residual_norm"] = all == 0 ? 0 : std::sqrt(all / static_cast<double>(residual_squares.size()));
    }
};

// leakage_meter.cpp
/// What the server can see: the cosine between one sender's true update and what the server's own decoder makes of
/// that sender's packets alone.
class LeakageMeter {
public:
    LeakageMeter(std::size_t length, RunMemory& memory);

    /// At the sender in `row`, whose packets of this round are still in the link.
    void measure(const Link& link, ConstBatch wanted, std::size_t row) const;
    /// In its place, where the sender is another rank's.
    void forget() const { backend_.upload(std::vector<double>(squares_.count), squares_); }

    /// Adds "leakage", unless an update was 0 and so has no direction.
    void report(std::map<std::string, double>& metrics) const;

    /// After measure(), with the same arguments: the whole of what it looked at.
    void inspect(const Link& link, ConstBatch wanted, std::size_t row, Inspection& inspection) const;

private:
    Backend& backend_;
    Batch seen_;
    Rows<double> squares_;  // Of the true update, the seen one, and their difference.
};

// recovery_meter.cpp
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
        return !lossless_ && (measured_round || (sums_rounds_ && !from_residuals_));
    }

    void before_round(float carry);
    void after_round(bool measured_round);
    /// The part of a measured round that is about all rounds so far.
    void sum_up();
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
    bool sums_rounds_;  // Not where a coin mixes gradients with their changes.
    Batch applied_;     // The sum of all aggregates.
    Batch missing_;     // Σ (exact − applied), less what the residuals hold.
    Batch owed_;
    Rows<double> squares_;           // [sums, 1]
    Rows<double> residual_squares_;  // [machines, 1]
};

}  // namespace gradwire
