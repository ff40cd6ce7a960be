#pragma once

#include <atomic>

#include "core/base/support/immovable.h"

namespace gradwire {

/// Set from any thread to ask for a stop.
using StopFlag = std::atomic<bool>;

/// Makes Ctrl-C, a closed terminal and a request to terminate end the program at once, without leaving drafts of
/// files. Call it before any thread starts.
void quit_on_signals();

/// The same, but they set the flag. After Ctrl-C, the program has most of a second to end by itself.
const StopFlag& stop_on_signals();

/// While one lives, it takes a second Ctrl-C to end the program.
class WorthWaiting : Immovable {
public:
    WorthWaiting();
    ~WorthWaiting();
};

}  // namespace gradwire
