#include "core/round/tables/tables.h"

namespace gradwire {

Tables::Tables(const RoundContext& run)
    : run_(run),
      lookups_(run.workload.lookups),
      cluster_(run.settings, run.backend),
      optimizer_(run.settings),
      ledger_(run.settings, cluster_, run.memory),
      lost_(run.memory.state<std::uint64_t>("lost", 1, 2, Holding::tally)) {
    const Settings& settings = run.settings;
    const ShardedTable::Context context{settings, cluster_,   optimizer_, lost_.columns(1, 1),
                                        ledger_,  run.memory, run.courier};
    for (const Lookup& lookup : lookups_) {
        parameters_.push_back(&tables_.emplace_back(lookup.shape, tables_.size(), context).parameter());
    }
    run.memory.keep_on_host("measured", std::span(&measured_, 1));
    for (const Tensor& tensor : run.workload.facts.weights) {
        parameters_.push_back(&dense_.emplace_back(tensor.name, tensor.shape, optimizer_.dense(), run.memory));
        dense_weights_.emplace_back(dense_.back().flat());
    }
    if (settings.has("optimizer.dense_learning_rate")) {
        dense_factor_ = settings.real("optimizer.dense_learning_rate") / settings.real("optimizer.learning_rate");
    }
    if (cluster_.workers == 1 && !settings.is("embedding.values", "float32")) {
        run.notes.emplace_back("one worker sends nothing, so the rows stay float32");
    }
}

void Tables::open(const Turn& turn) {
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        tables_[table].route(lookups_[table].touches, static_cast<bool>(lookups_[table].rows));
    }
    pull_errors_ = {};
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        if (const Batch rows = lookups_[table].rows) {
            tables_[table].pull(rows);
            pull_errors_ += turn.measured ? tables_[table].exchange().pull_errors(rows) : ErrorSquares{};
        }
    }
}

void Tables::reduce(const Turn& /*turn*/) {
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        tables_[table].push(lookups_[table].gradients);
    }
}

RowStep Tables::step_of(const RowOptimizer& optimizer, const Turn& turn, double factor) const {
    RowStep step = optimizer.step_for(factor * run_.schedule.rate(turn.number), turn.update);
    step.lost = lost_;
    return step;
}

void Tables::step(const Turn& turn) {
    std::ranges::for_each(tables_, [&](ShardedTable& table) { table.step(step_of(optimizer_, turn)); });
}

void Tables::step_dense(const Turn& turn, ConstBatch gradient) {
    RowStep step = step_of(optimizer_.dense(), turn, dense_factor_);
    for (std::size_t i = 0; const Tensor& tensor : run_.workload.facts.weights) {
        Parameter& parameter = dense_[i++];
        step.gradients = gradient.columns(tensor.offset, tensor.length()).split(parameter.rows());
        parameter.step(step);
        ledger_.update(2 * parameter.rows() * parameter.row_bytes());
    }
}

double Tables::of_all_ranks(ErrorSquares errors) const {
    run_.courier.add_up(errors);
    return errors.relative();
}

void Tables::measure(const Turn& turn) {
    if (!turn.measured) {
        return;
    }
    measured_ = {.pull_error = of_all_ranks(pull_errors_)};
    ErrorSquares errors;
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        errors += tables_[table].exchange().push_errors(lookups_[table].gradients);
        measured_.rows_touched += static_cast<double>(tables_[table].rows_touched());
    }
    measured_.push_error = of_all_ranks(errors);
}

std::vector<ShardReport> Tables::shard_reports() const {
    std::vector<ShardReport> reports;
    for (const ShardedTable& table : tables_) {
        table.report(reports);
    }
    return reports;
}

double Tables::shard_imbalance() const {
    std::vector<double> received(cluster_.workers);
    double total = 0;
    for (const ShardReport& report : shard_reports()) {
        received[report.shard] += static_cast<double>(report.received);
        total += static_cast<double>(report.received);
    }
    return total == 0 ? 1 : std::ranges::max(received) * static_cast<double>(cluster_.workers) / total;
}

Metrics Tables::metrics() const {
    Metrics metrics = ledger_.metrics();
    metrics["recovery_error"] = measured_.push_error;
    metrics["rows_touched"] = measured_.rows_touched;
    if (cluster_.values != ValueType::float32 && lookups_.front().rows) {
        metrics["reply_error"] = measured_.pull_error;
    }
    metrics["shard_imbalance"] = shard_imbalance();
    metrics["modelled_worker_memory"] = static_cast<double>(sum_of(tables_, &ShardedTable::bytes_per_worker));
    for (const Parameter& tensor : dense_) {  // With its gradient.
        metrics["modelled_worker_memory"] +=
            static_cast<double>(tensor.rows() * (tensor.row_bytes() + (tensor.length() * sizeof(float))));
    }
    metrics["memory_device"] = static_cast<double>(run_.memory.bytes(Site::device));
    metrics["memory_pinned"] = static_cast<double>(run_.memory.bytes(Site::pinned));
    metrics["memory_host"] = static_cast<double>(run_.memory.bytes(Site::host));
    const std::vector<std::uint64_t> lost = run_.backend.download(lost_);
    metrics["underflows"] = static_cast<double>(lost[0]);
    if (lost[1] != 0) {
        metrics["overflows"] = static_cast<double>(lost[1]);
    }
    return metrics;
}

}  // namespace gradwire
