#pragma once

#include "core/round/network/network_model.h"

namespace gradwire {

/// How far a run has come. With the states in its RunMemory, this is all that a checkpoint needs.
struct Position {
    std::size_t round = 0;
    std::size_t evaluated_round = 0;
    double wall_seconds = 0;
    PhaseSeconds timed;  ///< For `device = "measured"`.
};

}  // namespace gradwire
