#include "core/round/tables/sharded_table.h"

#include <fmt/core.h>

namespace gradwire {
namespace {

/// Packets count their bytes in 32 bits.
std::string checked_table_name(const TableShape& shape, const ShardedTable::Context& context) {
    if (saturating_product(shape.most_touches, shape.length + 2) > most_parameters) {
        context.settings.refuse(
            "training.batch_size",
            fmt::format("so a round may touch {} rows of {} values in the {} table, but the limit is {} values.",
                        shape.most_touches, shape.length, shape.name, most_parameters));
    }
    const bool has_dense_packets = context.cluster.transport == RowTransport::all_reduce;
    if ((has_dense_packets || !context.optimizer.is_sparse()) && shape.rows * shape.length > most_parameters) {
        context.settings.refuse(
            has_dense_packets ? "embedding.exchange" : "optimizer.name",
            fmt::format("which needs a dense gradient of the {} table, but that has {} values and the limit is {}.",
                        shape.name, shape.rows * shape.length, most_parameters));
    }
    return shape.name;
}

}  // namespace

ShardedTable::ShardedTable(const TableShape& shape, std::size_t number, const Context& context)
    : name_(checked_table_name(shape, context)),
      cluster_(context.cluster),
      optimizer_(context.optimizer),
      ledger_(context.ledger),
      backend_(context.memory.backend()),
      parameter_(name_ + ".weight", {shape.rows, shape.length}, optimizer_, context.memory,
                 site_of(context.settings, name_, backend_),
                 std::clamp<std::size_t>(shape.most_touches, 1, shape.rows)),
      route_(cluster_, shape.rows),
      exchange_((is_replicated() ? make_dense_exchange : make_sparse_exchange)(
          {cluster_, route_, optimizer_, position(number), shape.rows, shape.length, shape.most_touches,
           context.overflows, ledger_, context.memory, context.courier})),
      loads_(cluster_.workers) {
    if (!optimizer_.is_sparse() && !is_replicated()) {
        dense_gradient_ = context.memory.joined(shape.rows, shape.length);
    }
    for (RunMemory::State& state :
         context.memory.states_after(context.memory.states().size() - parameter_.arrays().size())) {
        state.holding = Holding::by_sender;
        state.sender_of = [this](std::size_t row) { return cluster_.shard_of(position(row), parameter_.rows()); };
    }
    context.memory.keep_on_host(name_ + ".loads", std::span(loads_));
}

void ShardedTable::route(const Touches& touches, bool pulls) {
    route_.plan(touches);
    exchange_->prepare(touches, pulls);
    for (std::size_t shard = 0; shard < loads_.size(); ++shard) {
        loads_[shard].received += route_.loads[shard].received;
        loads_[shard].updated += route_.loads[shard].updated;
    }
}

void ShardedTable::pull(Batch into) {
    count_transfer(exchange_->pull(parameter_, into), parameter_.length() * sizeof(float), false);
}

void ShardedTable::push(ConstBatch gradients) {
    merged_ = exchange_->push(gradients);
    ledger_.update(busiest_rows() * 2 * parameter_.row_bytes());
    // Every replica takes the same step.
    count_transfer(
        (optimizer_.is_sparse() ? rows_touched() : parameter_.rows()) * (is_replicated() ? cluster_.workers : 1),
        parameter_.row_bytes(), true);
}

void ShardedTable::step(RowStep step) {
    if (dense_gradient_) {
        backend_.vectors().fill(dense_gradient_.flat(), 0);
        backend_.embeddings().scatter_rows(merged_.sums, merged_.rows, dense_gradient_);
        merged_ = {{}, dense_gradient_};
    }
    step.rows = merged_.rows;
    step.gradients = merged_.sums;
    step.counts = merged_.counts;
    parameter_.step(step);
}

void ShardedTable::count_transfer(std::size_t rows, std::size_t row_bytes, bool returns) {
    if (parameter_.site() != Site::device) {
        const std::size_t ids = parameter_.site() == Site::host ? rows * sizeof(std::uint32_t) : 0;
        ledger_.transfer(rows * row_bytes, ids + (returns ? rows * row_bytes : 0));
    }
}

std::size_t ShardedTable::rows_per_worker() const {
    return ceil_div(parameter_.rows(), is_replicated() ? 1 : cluster_.workers);
}

std::size_t ShardedTable::bytes_per_row() const {
    const bool has_dense_gradient = is_replicated() || !optimizer_.is_sparse();
    return parameter_.row_bytes() + (has_dense_gradient ? parameter_.length() * sizeof(float) : 0);
}

std::size_t ShardedTable::busiest_rows() const {
    if (!optimizer_.is_sparse()) {
        return rows_per_worker();
    }
    return is_replicated() ? rows_touched() : std::ranges::max(route_.loads, {}, &ShardLoad::updated).updated;
}

void ShardedTable::report(std::vector<ShardReport>& reports) const {
    for (std::size_t shard = 0; shard < loads_.size() && !is_replicated(); ++shard) {
        reports.push_back({name_, shard, cluster_.shard_rows(shard, parameter_.rows()), loads_[shard].received,
                           loads_[shard].updated});
    }
}

}  // namespace gradwire
