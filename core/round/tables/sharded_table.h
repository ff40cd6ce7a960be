#pragma once

#include "core/models/metrics.h"
#include "core/round/tables/row_exchange.h"

namespace gradwire {

/// One table's part of a round:
///
///     route the touches → pull the rows → (local work) → push the gradients → merge → step
class ShardedTable : Immovable {
public:
    struct Context {
        const Settings& settings;
        const Cluster& cluster;
        const RowOptimizer& optimizer;
        Rows<std::uint64_t> overflows;
        Ledger& ledger;
        RunMemory& memory;
        Courier& courier;
    };

    ShardedTable(const TableShape& shape, std::size_t number, const Context& context);

    void route(const Touches& touches, bool pulls);
    void pull(Batch into);
    void push(ConstBatch gradients);
    /// With what was pushed. `step` has only its numbers.
    void step(RowStep step);

    [[nodiscard]] Parameter& parameter() { return parameter_; }
    [[nodiscard]] RowExchange& exchange() const { return *exchange_; }
    [[nodiscard]] std::size_t rows_touched() const { return route_.merged_rows(); }
    /// What one worker would hold of the table, its state and any dense gradient.
    [[nodiscard]] std::size_t bytes_per_worker() const { return rows_per_worker() * bytes_per_row(); }
    void report(std::vector<ShardReport>& reports) const;

private:
    [[nodiscard]] bool is_replicated() const { return cluster_.transport == RowTransport::all_reduce; }
    [[nodiscard]] std::size_t rows_per_worker() const;
    [[nodiscard]] std::size_t bytes_per_row() const;
    [[nodiscard]] std::size_t busiest_rows() const;
    void count_transfer(std::size_t rows, std::size_t row_bytes, bool returns);

    std::string name_;
    const Cluster& cluster_;
    const RowOptimizer& optimizer_;
    Ledger& ledger_;
    Backend& backend_;
    Parameter parameter_;
    Route route_;
    std::unique_ptr<RowExchange> exchange_;
    Batch dense_gradient_;  ///< For a dense optimizer behind a sparse exchange.
    Merged merged_;
    std::vector<ShardLoad> loads_;
};

}  // namespace gradwire
