#include "core/backend/cpu/thread_pool.h"

#include <utility>

#include "core/support/stopwatch.h"

namespace gradwire::cpu {
namespace {

thread_local bool inside_task = false;

/// Longer than the serial gaps in a round, because waking a sleeper costs more than a short pass.
constexpr double seconds_before_sleep = 1e-3;

}  // namespace

ThreadPool::ThreadPool(std::size_t threads) {
    for (std::size_t thread = 1; thread < threads; ++thread) {
        helpers_.emplace_back([this, thread](const std::stop_token& stop) { help(thread, stop); });
    }
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::run(std::size_t count, Task task) {
    if (count < 2 || helpers_.empty() || inside_task) {
        for (std::size_t index = 0; index < count; ++index) {
            task(index, 0);
        }
        return;
    }
    task_ = &task;
    count_ = count;
    unfinished_ = count;
    unclaimed_ = count;
    if (sleepers_ != 0) {
        const std::scoped_lock lock(mutex_);
        wake_.notify_all();
    }
    take_tasks(0);
    while (unfinished_ != 0) {
        std::this_thread::yield();
    }
    task_ = nullptr;
    if (failure_) {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    }
}

void ThreadPool::take_tasks(std::size_t thread) {
    inside_task = true;
    for (std::size_t left = unclaimed_; left != 0; left = unclaimed_) {
        if (!unclaimed_.compare_exchange_weak(left, left - 1)) {
            continue;
        }
        try {
            (*task_)(count_ - left, thread);
        } catch (...) {
            const std::scoped_lock lock(mutex_);
            failure_ = std::current_exception();
        }
        --unfinished_;
    }
    inside_task = false;
}

void ThreadPool::help(std::size_t thread, const std::stop_token& stop) {
    for (Stopwatch idle; !stop.stop_requested();) {
        if (unclaimed_ != 0) {
            take_tasks(thread);
            idle.lap();
        } else if (idle.seconds() < seconds_before_sleep) {
            std::this_thread::yield();
        } else {
            std::unique_lock lock(mutex_);
            ++sleepers_;
            wake_.wait(lock, stop, [&] { return unclaimed_ != 0; });
            --sleepers_;
            idle.lap();
        }
    }
}

}  // namespace gradwire::cpu
