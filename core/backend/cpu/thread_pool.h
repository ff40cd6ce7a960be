#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/support/function_ref.h"
#include "core/base/support/immovable.h"

namespace gradwire::cpu {

/// Threads that some pools divide evenly among themselves.
struct Cores {
    std::size_t threads = 1;
    std::atomic<std::size_t> pools = 1;
    std::atomic<std::size_t> helpers = 0;  ///< Of all pools.
};

/// Helps one calling thread through a list of tasks.
///
/// A round has dozens of short parallel passes. OpenMP ends each at a barrier for all its threads, and when another
/// program has taken a core, every barrier waits out a time slice: rounds become thirty times slower. Here the
/// caller waits only for tasks that were begun, and does the rest itself.
class ThreadPool : Immovable {  // NOLINT(clang-analyzer-optin.performance.Padding): against false sharing.
public:
    using Task = FunctionRef<void(std::size_t index, std::size_t slot)>;
    /// Whether tasks are long enough to be worth moving to another core when they come from inside a task.
    enum class Length : std::uint8_t { brief, lasting };

    /// It is one of the `cores->pools`, and leaves its share to the others when it ends. The caller is thread 0.
    explicit ThreadPool(std::shared_ptr<Cores> cores);
    ~ThreadPool();

    /// Calls `task` for every index below `count`, and rethrows a failure. Each thread begins with the same part of
    /// the list every time, so that it finds its data in its own cache. From inside a task, only threads that have
    /// run out of outer tasks help. Tasks in progress have distinct slots, below `count` and `cores->threads`.
    void run(std::size_t count, Task task, Length length);

private:
    struct alignas(64) Counter {
        std::atomic<std::size_t> value = 0;
    };
    struct Job {  // NOLINT(clang-analyzer-optin.performance.Padding)
        // Written before `unclaimed` rises, and read only by a thread that has claimed a task.
        const Task* task = nullptr;
        std::size_t count = 0;
        std::size_t parts = 1;

        std::exception_ptr failure;
        Counter unclaimed;
        Counter unfinished;
        std::vector<Counter> left = std::vector<Counter>(1);  ///< Per part.
    };

    /// Starts helpers until this pool has `share` threads, or no core is free.
    void grow(std::size_t share);
    void complete(Job& job, std::size_t count, std::size_t parts, const Task& task, std::size_t thread);
    bool take_task(Job& job, std::size_t thread);
    bool take_inner_task(std::size_t thread);
    [[nodiscard]] bool has_tasks() const;
    void help(std::size_t thread, const std::stop_token& stop);

    std::shared_ptr<Cores> cores_;
    Job outer_;
    std::vector<Job> inner_;  // Per thread.
    std::atomic<std::size_t> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable_any wake_;
    std::vector<std::jthread> helpers_;  // Last, so that they are joined first.
};

}  // namespace gradwire::cpu
