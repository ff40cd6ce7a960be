#pragma once

#include "core/backend/checks/probe.h"

namespace gradwire {

/// Every operation of the backend interface, on awkward sizes.
std::vector<checks::Check> operation_checks(checks::Depth depth);

/// Runs a check on the reference and on each backend, and compares all memory afterwards. Gives for each backend what
/// differs or what it threw, or nothing.
std::vector<std::string> run_check(const checks::Check& check, const std::vector<Backend*>& backends);

}  // namespace gradwire
