#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/runs/store/store.h"

namespace gradwire {

/// The runs that meet all conditions, each KEY=VALUE. A key is a column of the `runs` view or a setting; a key
/// that is repeated means any of its values. Throws an InputError if none does.
std::vector<RunRecord> select_runs(const Store& store, const std::vector<std::string>& conditions);

/// Whether the conditions ask for runs by their ids.
bool names_runs(const std::vector<std::string>& conditions);

/// Runs that differ only in their seeds.
struct RunGroup {
    std::string label;  ///< The variant's name, whatever else tells it from the other groups, and its tuned values.
    std::vector<RunRecord> runs;

    [[nodiscard]] const Settings& settings() const { return runs.front().settings; }
    /// How many of the seeds did.
    [[nodiscard]] std::ptrdiff_t diverged() const {
        return std::ranges::count(runs, Status::diverged, &RunRecord::status);
    }
};

/// In the order of their first runs.
std::vector<RunGroup> group_runs(const std::vector<RunRecord>& runs);

/// The settings that not all runs have alike.
std::vector<std::string> differing_settings(const std::vector<RunRecord>& runs);

/// One of each group.
std::vector<RunRecord> first_runs(const std::vector<RunGroup>& groups);

/// Per group, a number for its colour and dash. Within one experiment it does not depend on which others are shown.
std::vector<std::size_t> pen_numbers(const Store& store, const std::vector<RunGroup>& groups);

/// Each run's group's label among the runs of its own experiment.
std::map<RunId, std::string> run_labels(const std::vector<RunRecord>& runs);

}  // namespace gradwire
