#pragma once

#include <set>

#include "core/runs/running/runner.h"

namespace gradwire {

/// The metric by which a run with these settings is picked. Refuses one that such a run does not store.
std::string tuning_metric(const Tuning& tuning, const Settings& settings, bool has_validation);

/// For each setup of a plan, a name that its rivals share.
std::vector<std::string> contest_names(const Plan& plan);

/// What the store calls the contests among a plan's runs.
std::set<std::string> selection_names(const Tuning& tuning, const std::vector<PlannedRun>& runs);

/// Does a plan with [select] through `run`: every setting on the first seeds, and then each contest's best on the rest.
RunOutcome run_and_select(const Plan& plan, Store& store, RunListener& listener,
                          FunctionRef<RunOutcome(const std::vector<PlannedRun>&)> run);

}  // namespace gradwire
