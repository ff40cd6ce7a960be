#pragma once

#include "core/running/plan.h"

namespace gradwire {

/// Stored runs, planned from the settings that they were begun with. Today's defaults and files play no part.
struct Resumption {
    Plan plan;
    std::vector<std::string> refusals;  ///< Of the runs that cannot go on here, as when their data has changed.
};

/// `store` is where the runs lie.
Resumption plan_resumption(const std::vector<RunRecord>& runs, const Path& store, Backend& backend);

}  // namespace gradwire
