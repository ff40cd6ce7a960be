#pragma once

#include <set>

#include "core/base/support/text_table.h"
#include "core/models/metrics.h"
#include "core/models/tasks/client_report.h"
#include "core/runs/choice/selection.h"
#include "core/runs/store/trial.h"

namespace gradwire {

/// One row per run: its name, its results, and only those settings in which the runs differ.
struct RunSheet {
    RunSheet() = default;
    RunSheet(const Store& store, std::vector<RunRecord> all);

    std::vector<RunRecord> runs;
    std::vector<std::size_t> pens;  ///< Per run.
    std::set<std::string> metrics;  ///< That any run has.
    TextTable table;
    std::vector<std::vector<double>> numbers;  ///< Per cell, what it sorts by; NaN for text.
};

/// The settings that all runs have alike.
TextTable common_settings(const std::vector<RunRecord>& runs);

// run_tables.cpp
/// The clients that the model serves worst and best, with their most frequent labels.
TextTable client_table(std::vector<ClientReport> clients);
/// The clients who have sent the fewest updates, and the most.
TextTable update_table(std::vector<ClientUpdates> clients);

/// A row per table, with its least and most loaded shards. `shards` lie table after table.
TextTable shard_table(const std::vector<ShardReport>& shards);

/// A row for each trial, with the sums over its tensors.
TextTable trial_table(const std::vector<Trial>& trials);

/// A line for each tensor of each trial, unrounded.
std::string tensor_csv(const std::vector<Trial>& trials);

/// As `gradwire list --json` gives it.
Value describe_run(const RunRecord& run, const Metrics& last);

}  // namespace gradwire
