#pragma once

#include "core/backend/checks/probe.h"

namespace gradwire {

/// Whole rounds: of a small network, and of every compressor with a rate that changes. On a GPU these run as graphs.
std::vector<checks::Check> round_checks();

}  // namespace gradwire
