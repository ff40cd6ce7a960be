#include "core/base/support/stop.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

#include "core/base/support/files.h"

namespace gradwire {
namespace {

StopFlag stop_requested;
std::atomic<bool> is_flag_watched;
std::atomic<int> reasons_to_wait;

[[noreturn]] void quit(const char* message) {
    discard_drafts();
    static_cast<void>(std::fputs(message, stderr));
    _exit(130);
}

bool is_interrupted_within(long milliseconds) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    const timespec limit{0, milliseconds * 1'000'000};
    return sigtimedwait(&interrupt, nullptr, &limit) == SIGINT;
}

void answer_signals(sigset_t signals) {
    for (int received = 0; received != SIGINT;) {
        sigwait(&signals, &received);
        if (!is_flag_watched) {
            quit("");
        }
        stop_requested = true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(750));
    is_interrupted_within(0);  // A launcher and the terminal may both have passed on the same Ctrl-C.
    if (reasons_to_wait != 0) {
        static_cast<void>(
            std::fputs("\nSaving the work since the last checkpoint. Ctrl-C again gives it up.\n", stderr));
    }
    for (int idle = reasons_to_wait == 0 ? 2 : 0; idle < 2 && !is_interrupted_within(100);) {
        idle = reasons_to_wait == 0 ? idle + 1 : 0;
    }
    quit("\nInterrupted. What was stored is kept.\n");
}

}  // namespace

// A thread waits for the signals, because no handler may run on a thread that computes: oneDNN's sgemm points the
// stack at a small heap buffer, and a signal's frame would be written over whatever lies below that.
void quit_on_signals() {
    static std::once_flag started;
    std::call_once(started, [] {
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGINT);
        sigaddset(&signals, SIGTERM);
        if (struct sigaction before{}; sigaction(SIGHUP, nullptr, &before) == 0 && before.sa_handler != SIG_IGN) {
            sigaddset(&signals, SIGHUP);  // Under nohup it stays ignored.
        }
        pthread_sigmask(SIG_BLOCK, &signals, nullptr);
        static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // The write fails instead, and is reported like a full disk.
        std::thread(answer_signals, signals).detach();
    });
}

const StopFlag& stop_on_signals() {
    is_flag_watched = true;
    quit_on_signals();
    return stop_requested;
}

WorthWaiting::WorthWaiting() { ++reasons_to_wait; }
WorthWaiting::~WorthWaiting() { --reasons_to_wait; }

void Grace::check() {
    if (stop_ == nullptr || !*stop_) {
        return;
    }
    Clock::time_point first{};
    if (!noticed_.compare_exchange_strong(first, Clock::now()) && Clock::now() - first > allowed_) {
        throw Lost();
    }
}

}  // namespace gradwire
