#pragma once

#include "core/backend/checks/probe.h"
#include "core/base/support/stop.h"
#include "core/base/support/text_table.h"

namespace gradwire {

/// A backend to examine. Without one, it is reported as not run.
struct Patient {
    std::string name;
    Backend* backend = nullptr;
};

struct Examination {
    TextTable table;  ///< An operation per row: passed, failed or not run on each backend. Its notes give each failure.
    std::size_t passes = 0;  ///< Cases, counted once per backend.
    std::size_t failures = 0;
    std::size_t omissions = 0;
};

/// Holds every operation, and whole rounds, to the reference. `on_progress` hears of each case before it starts.
Examination examine(const std::vector<Patient>& patients, checks::Depth depth, const StopFlag& stop,
                    FunctionRef<void(const std::string&)> on_progress);

}  // namespace gradwire
