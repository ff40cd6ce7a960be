#pragma once

#include <atomic>
#include <chrono>
#include <exception>

#include "core/base/support/immovable.h"

namespace gradwire {

/// Set from any thread to ask for a stop.
using StopFlag = std::atomic<bool>;

/// Lets a request to stop cut a long round short.
class Grace {
public:
    /// What check() throws. The round has then left the run's state half changed.
    struct Lost : std::exception {};

    /// From now on, work may go on for that long after it has found `stop` set.
    void allow(const StopFlag& stop, double seconds) {
        stop_ = &stop;
        allowed_ = std::chrono::duration<double>(seconds);
    }
    /// Thread-safe.
    void check();

private:
    using Clock = std::chrono::steady_clock;

    const StopFlag* stop_ = nullptr;
    std::chrono::duration<double> allowed_{};
    std::atomic<Clock::time_point> noticed_;
};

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
