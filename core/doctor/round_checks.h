#pragma once

#include "core/backend/checks/probe.h"

namespace gradwire {

/// Whole rounds of the pipeline for every compressor, with a rate that changes. On a GPU these run as graphs.
std::vector<checks::Check> round_checks();

}  // namespace gradwire
