#pragma once

#include <cstdint>

namespace gradwire {

/// What a message from the leader to a waiting rank begins with.
enum class Order : std::uint8_t {
    go_home,    ///< Then the exit status.
    do_alone,   ///< Then a run's index in the plan, and the seconds between its checkpoints.
    take_part,  ///< Then a run's index and its position. Until `leave`, the next two may follow.
    advance,    ///< Then a number of rounds.
    collect,
    leave,
};

}  // namespace gradwire
