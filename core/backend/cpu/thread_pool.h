#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core/support/function_ref.h"

namespace gradwire::cpu {

/// Helps one calling thread through a list of tasks.
///
/// A round has dozens of short parallel passes. OpenMP ends each at a barrier for all its threads, and when another
/// program has taken a core, every barrier waits out a time slice: rounds become thirty times slower. Here the
/// caller waits only for tasks that were begun, and does the rest itself.
class ThreadPool {
public:
    using Task = FunctionRef<void(std::size_t index, std::size_t thread)>;

    /// `threads` includes the caller, which is thread 0.
    explicit ThreadPool(std::size_t threads);
    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;
    ~ThreadPool();

    /// Calls `task` for every index below `count`, and rethrows a failure. From inside a task, it runs them itself.
    void run(std::size_t count, Task task);

private:
    void help(std::size_t thread, const std::stop_token& stop);
    void take_tasks(std::size_t thread);

    // Written before unclaimed_ rises, and read only by a thread that has claimed a task.
    const Task* task_ = nullptr;
    std::size_t count_ = 0;

    std::atomic<std::size_t> unclaimed_ = 0;
    std::atomic<std::size_t> unfinished_ = 0;
    std::atomic<std::size_t> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable_any wake_;
    std::exception_ptr failure_;
    std::vector<std::jthread> helpers_;  // Last, so that they are joined first.
};

}  // namespace gradwire::cpu
