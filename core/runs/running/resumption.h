#pragma once

#include "core/runs/running/plan.h"
#include "core/runs/store/store.h"

namespace gradwire {

/// Stored runs, planned from the settings that they were begun with. Today's defaults and files play no part.
struct Resumption {
    Plan plan;
    std::vector<std::string> refusals;  ///< Of the runs that cannot go on here, as when their data has changed.
};

/// `store` is where the runs lie.
Resumption plan_resumption(const std::vector<RunRecord>& runs, const Path& store, Backend& backend);

/// What is needed beside a run's weights to apply them, as JSON; empty if nothing is. Format 1 did not keep it, so for
/// its runs it is made from the data. Throws an InputError if that has gone or changed.
std::string description_of(const Store& store, const RunRecord& run);

}  // namespace gradwire
