#pragma once

#include <optional>

#include "core/backend/backend.h"
#include "core/base/support/stop.h"
#include "core/data/inputs.h"
#include "core/methods/inspection.h"

namespace gradwire {

/// Trains a run again up to `round`, which repeats it to the bit, and looks inside that round. `reached` hears of
/// every round. Empty if it was stopped.
std::optional<Inspection> inspect_round(Settings settings, std::uint64_t seed, std::size_t round, Inputs& inputs,
                                        Backend& backend, const StopFlag& stop, FunctionRef<void(std::size_t)> reached);

}  // namespace gradwire
