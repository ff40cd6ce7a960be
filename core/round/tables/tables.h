#pragma once

#include <deque>

#include "core/methods/optimizers/schedule.h"
#include "core/round/tables/sharded_table.h"

namespace gradwire {

/// The embedding round, which training and replay share.
class Tables {
public:
    Tables(const Settings& settings, std::span<const Lookup> lookups, std::size_t rounds, RunMemory& memory);
    Tables(const Tables&) = delete;
    Tables& operator=(const Tables&) = delete;
    ~Tables() = default;

    /// Routes the touches, and gives each its row.
    void pull(bool measured);
    /// Sends the gradients to the owners, who take the step of this round. `earlier_rounds` came before the run.
    void push(std::size_t round, std::size_t earlier_rounds);
    /// Notes the rows and the recovery error of the last push(), and returns the error.
    double measure_push();

    /// Bytes, errors, loads, memory and modelled time, after a measured round.
    Metrics metrics(std::size_t round);
    [[nodiscard]] std::vector<ShardReport> shard_reports() const;
    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

    [[nodiscard]] Parameter& parameter(std::size_t table) { return tables_[table].parameter(); }
    [[nodiscard]] Ledger& ledger() { return ledger_; }
    [[nodiscard]] const RowOptimizer& optimizer() const { return optimizer_; }
    /// The step of this round, with the schedule's rate times `factor`.
    [[nodiscard]] RowStep step_of(const RowOptimizer& optimizer, std::size_t round, std::size_t earlier_rounds,
                                  double factor = 1) const;

private:
    /// Kept in checkpoints, because a run may stop between a round and its evaluation.
    struct Measured {
        double pull_error = 0;
        double push_error = 0;
        double rows_touched = 0;
    };

    [[nodiscard]] double shard_imbalance() const;

    const RunMemory& memory_;
    std::span<const Lookup> lookups_;
    Cluster cluster_;
    RowOptimizer optimizer_;
    Schedule schedule_;
    Ledger ledger_;
    Rows<std::uint64_t> lost_;  ///< [1, 2]: underflows and overflows.
    std::deque<ShardedTable> tables_;
    Measured measured_;
    std::vector<std::string> notes_;
};

}  // namespace gradwire
