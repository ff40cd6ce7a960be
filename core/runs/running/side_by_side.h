#pragma once

#include "core/runs/running/one_run.h"

namespace gradwire {

/// How many of these runs are worth training at once: as many as fit, if all are small and none measures its time.
std::size_t most_at_once(std::span<const PlannedRun* const> runs, const Backend& backend);

/// Each of the backends takes the next run on a thread of its own, until there is none. `like` is the pattern for the
/// jobs. No two calls of `next` or a keeper overlap.
void run_side_by_side(std::vector<std::unique_ptr<Backend>> backends, const RunJob& like,
                      FunctionRef<std::optional<Errand>()> next);

}  // namespace gradwire
