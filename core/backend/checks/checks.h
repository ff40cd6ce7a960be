#pragma once

#include <string>
#include <vector>

#include "core/backend/backend.h"

namespace gradwire {

struct CheckResult {
    std::string name;
    std::string failure;  ///< Empty if it passed.
};

/// Runs every operation on awkward sizes, on `backend` and on the reference, and compares all memory afterwards.
std::vector<CheckResult> check_backend(Backend& backend);

}  // namespace gradwire
