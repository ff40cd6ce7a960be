#include "core/support/stop.h"

#include <csignal>
#include <thread>

namespace gradwire {

// A thread waits for the signals, because no handler may run on a thread that computes: oneDNN's sgemm points the
// stack at a small heap buffer, and a signal's frame would be written over whatever lies below that.
const StopFlag& stop_on_signals() {
    static StopFlag requested;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (struct sigaction before{}; sigaction(SIGHUP, nullptr, &before) == 0 && before.sa_handler != SIG_IGN) {
        sigaddset(&signals, SIGHUP);  // Under nohup it stays ignored.
    }
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::thread([signals] {
        int received = 0;
        sigwait(&signals, &received);
        requested = true;
    }).detach();
    return requested;
}

}  // namespace gradwire
