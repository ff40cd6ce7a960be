#include "core/round/tables/tables.h"

#include <cmath>

#include "core/round/pipeline.h"

namespace gradwire {
namespace {

double relative_error(const Deviation& deviation) {
    return deviation.difference == 0 ? 0 : std::sqrt(deviation.difference / deviation.exact);
}

}  // namespace

Tables::Tables(const Settings& settings, std::span<const Lookup> lookups, std::size_t rounds, RunMemory& memory)
    : memory_(memory),
      lookups_(lookups),
      cluster_(settings, memory.backend()),
      optimizer_(settings.section("optimizer")),
      schedule_(settings, rounds),
      ledger_(settings, cluster_, memory),
      lost_(memory.state<std::uint64_t>("lost", 1, 2)),
      notes_(setting_notes(settings, {}, rounds, true)) {
    for (const Lookup& lookup : lookups) {
        tables_.emplace_back(
            lookup.shape, tables_.size(),
            ShardedTable::Context{settings, cluster_, optimizer_, lost_.columns(1, 1), ledger_, memory});
    }
    memory.keep_on_host("measured", std::span(&measured_, 1));
    if (cluster_.workers == 1 && !settings.is("embedding.values", "float32")) {
        notes_.emplace_back("one worker sends nothing, so the rows stay float32");
    }
}

void Tables::pull(bool measured) {
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        tables_[table].route(lookups_[table].touches, static_cast<bool>(lookups_[table].rows));
    }
    Deviation deviation;
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        if (const Batch rows = lookups_[table].rows) {
            tables_[table].pull(rows);
            deviation += measured ? tables_[table].exchange().pull_deviation(rows) : Deviation{};
        }
    }
    measured_.pull_error = relative_error(deviation);
}

RowStep Tables::step_of(const RowOptimizer& optimizer, std::size_t round, std::size_t earlier_rounds,
                        double factor) const {
    RowStep step = optimizer.step_for(factor * schedule_.rate(round), earlier_rounds + round);
    step.lost = lost_;
    return step;
}

void Tables::push(std::size_t round, std::size_t earlier_rounds) {
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        tables_[table].push(lookups_[table].gradients, step_of(optimizer_, round, earlier_rounds));
    }
}

double Tables::measure_push() {
    measured_.rows_touched = 0;
    Deviation deviation;
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        deviation += tables_[table].exchange().push_deviation(lookups_[table].gradients);
        measured_.rows_touched += static_cast<double>(tables_[table].rows_touched());
    }
    return measured_.push_error = relative_error(deviation);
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

Metrics Tables::metrics(std::size_t round) {
    Metrics metrics = ledger_.metrics();
    metrics["learning_rate"] = schedule_.rate(round);
    metrics["recovery_error"] = measured_.push_error;
    metrics["rows_touched"] = measured_.rows_touched;
    if (cluster_.values != ValueType::float32 && lookups_.front().rows) {
        metrics["reply_error"] = measured_.pull_error;
    }
    metrics["shard_imbalance"] = shard_imbalance();
    for (const ShardedTable& table : tables_) {
        metrics["modelled_worker_memory"] += static_cast<double>(table.bytes_per_worker());
    }
    metrics["memory_device"] = static_cast<double>(memory_.bytes(Site::device));
    metrics["memory_pinned"] = static_cast<double>(memory_.bytes(Site::pinned));
    metrics["memory_host"] = static_cast<double>(memory_.bytes(Site::host));
    const std::vector<std::uint64_t> lost = memory_.backend().download(lost_);
    metrics["underflows"] = static_cast<double>(lost[0]);
    if (lost[1] != 0) {
        metrics["overflows"] = static_cast<double>(lost[1]);
    }
    return metrics;
}

}  // namespace gradwire
