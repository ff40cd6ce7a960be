#pragma once

#include <atomic>

namespace gradwire {

/// Set from any thread to ask for a stop.
using StopFlag = std::atomic<bool>;

/// Makes Ctrl-C, a closed terminal and a request to terminate set the flag. Call it once, before any thread starts.
const StopFlag& stop_on_signals();

}  // namespace gradwire
