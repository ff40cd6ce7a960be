#pragma once

#include "core/backend/backend.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire {

/// Refuses a setup that would not fit into memory even with the least data that it could be given. It reads no file.
void require_least_memory(const Setup& setup, Backend& backend);

}  // namespace gradwire
