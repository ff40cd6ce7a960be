#pragma once

#include "core/runs/running/runner.h"

namespace gradwire {

/// Says which queued runs format 1 has stored under defaults that have changed since, and how to go on with those.
void explain_changed_defaults(const std::vector<PlannedRun>& planned, const std::vector<RunRecord>& records,
                              const Store& store, RunListener& listener);

/// Lets each queued run go on from a finished one that differs only in being shorter, or says why it cannot. `records`
/// are the planned runs as stored. None of them extends another, so results do not depend on which finishes first.
void extend_shorter_runs(const std::vector<PlannedRun>& planned, std::vector<RunRecord>& records, Store& store,
                         RunListener& listener, const StopFlag& stop);

}  // namespace gradwire
