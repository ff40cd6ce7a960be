#pragma once

#include <deque>

#include "core/round/flows/flow.h"
#include "core/round/tables/sharded_table.h"

namespace gradwire {

/// The flow of embedding tables, whose rows go to the workers and whose gradients go to the owners. It also holds the
/// dense weights, which take the same optimizer's steps.
class Tables final : public Flow {
public:
    explicit Tables(const RoundContext& run);

    /// Routes the touches, and gives each its row.
    void open(const Turn& turn) override;
    void reduce(const Turn& turn) override;
    void step(const Turn& turn) override;
    void measure(const Turn& turn) override;
    void step_dense(const Turn& turn, ConstBatch gradient);

    /// Bytes, errors, loads, memory and modelled time, after a measured round.
    [[nodiscard]] Metrics metrics() const;
    [[nodiscard]] std::vector<ShardReport> shard_reports() const;

    /// The tables, and then the dense tensors.
    [[nodiscard]] const std::vector<Parameter*>& parameters() const { return parameters_; }
    /// Each tensor as one row.
    [[nodiscard]] std::span<const ConstBatch> dense_weights() const { return dense_weights_; }
    [[nodiscard]] Ledger& ledger() { return ledger_; }
    [[nodiscard]] const RowOptimizer& optimizer() const { return optimizer_; }

private:
    /// Kept in checkpoints, because a run may stop between a round and its evaluation.
    struct Measured {
        double pull_error = 0;
        double push_error = 0;
        double rows_touched = 0;
    };

    /// With the schedule's rate times `factor`.
    [[nodiscard]] RowStep step_of(const RowOptimizer& optimizer, const Turn& turn, double factor = 1) const;
    [[nodiscard]] double of_all_ranks(ErrorSquares errors) const;
    [[nodiscard]] double shard_imbalance() const;

    const RoundContext& run_;
    std::span<const Lookup> lookups_;
    Cluster cluster_;
    RowOptimizer optimizer_;
    Ledger ledger_;
    Rows<std::uint64_t> lost_;  ///< [1, 2]: underflows and overflows.
    std::deque<ShardedTable> tables_;
    std::deque<Parameter> dense_;
    std::vector<Parameter*> parameters_;
    std::vector<ConstBatch> dense_weights_;
    double dense_factor_ = 1;
    ErrorSquares pull_errors_;
    Measured measured_;
};

}  // namespace gradwire
