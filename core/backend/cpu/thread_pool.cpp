#include "core/backend/cpu/thread_pool.h"

#include <algorithm>
#include <utility>

#include "core/base/support/arithmetic.h"
#include "core/base/support/stopwatch.h"

namespace gradwire::cpu {
namespace {

/// Of the calling thread: how many tasks it is inside, and its number there.
thread_local std::size_t task_depth = 0;
thread_local std::size_t thread_in_task = 0;

/// Longer than the serial gaps in a round, because waking a sleeper costs more than a short pass.
constexpr double seconds_before_sleep = 1e-3;

/// Takes one off unless it is 0, and returns what it was.
std::size_t claim_one(std::atomic<std::size_t>& counter) {
    std::size_t left = counter;
    while (left != 0 && !counter.compare_exchange_weak(left, left - 1)) {
    }
    return left;
}

}  // namespace

ThreadPool::ThreadPool(std::shared_ptr<Cores> cores) : cores_(std::move(cores)), inner_(cores_->threads) {
    outer_.left = std::vector<Counter>(cores_->threads);
    grow(cores_->threads / cores_->pools);
}

ThreadPool::~ThreadPool() {
    cores_->helpers -= helpers_.size();
    --cores_->pools;
}

void ThreadPool::grow(std::size_t share) {
    for (std::size_t all = cores_->helpers; helpers_.size() + 1 < share && all + cores_->pools < cores_->threads;) {
        if (cores_->helpers.compare_exchange_weak(all, all + 1)) {
            helpers_.emplace_back(
                [this, thread = helpers_.size() + 1](const std::stop_token& stop) { help(thread, stop); });
        }
    }
}

void ThreadPool::run(std::size_t count, Task task, Length length) {
    if (task_depth == 0) {
        grow(ceil_div(cores_->threads, cores_->pools));
    }
    if (count > 1 && task_depth == 0 && !helpers_.empty()) {
        complete(outer_, count, helpers_.size() + 1, task, 0);
    } else if (count > 1 && task_depth == 1 && length == Length::lasting && outer_.unclaimed.value == 0) {
        complete(inner_[thread_in_task], count, 1, task, thread_in_task);
    } else {
        for (std::size_t index = 0; index < count; ++index) {
            task(index, 0);
        }
    }
}

void ThreadPool::complete(Job& job, std::size_t count, std::size_t parts, const Task& task, std::size_t thread) {
    job.task = &task;
    job.count = count;
    job.parts = parts;
    for (std::size_t part = 0; part < parts; ++part) {
        job.left[part].value.store((count * (part + 1) / parts) - (count * part / parts), std::memory_order_relaxed);
    }
    job.unfinished.value = count;
    job.unclaimed.value = count;
    if (sleepers_ != 0) {
        const std::scoped_lock lock(mutex_);
        wake_.notify_all();
    }
    while (job.unfinished.value != 0) {
        if (!take_task(job, thread) && (&job != &outer_ || !take_inner_task(thread))) {
            std::this_thread::yield();
        }
    }
    job.task = nullptr;
    if (job.failure) {
        std::rethrow_exception(std::exchange(job.failure, nullptr));
    }
}

bool ThreadPool::take_task(Job& job, std::size_t thread) {
    if (claim_one(job.unclaimed.value) == 0) {
        return false;
    }
    std::size_t part = thread % job.parts;
    std::size_t left = claim_one(job.left[part].value);
    while (left == 0) {  // The claim above guarantees that some part has one.
        part = (part + 1) % job.parts;
        left = claim_one(job.left[part].value);
    }
    thread_in_task = thread;
    const std::size_t depth_before = std::exchange(task_depth, &job == &outer_ ? 1 : 2);
    try {
        const std::size_t index = (job.count * (part + 1) / job.parts) - left;
        (*job.task)(index, job.count <= helpers_.size() + 1 ? index : thread);
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        job.failure = std::current_exception();
    }
    task_depth = depth_before;
    --job.unfinished.value;
    return true;
}

bool ThreadPool::take_inner_task(std::size_t thread) {
    return std::ranges::any_of(inner_, [&](Job& job) { return take_task(job, thread); });
}

bool ThreadPool::has_tasks() const {
    return outer_.unclaimed.value != 0 ||
           std::ranges::any_of(inner_, [](const Job& job) { return job.unclaimed.value != 0; });
}

void ThreadPool::help(std::size_t thread, const std::stop_token& stop) {
    for (Stopwatch idle; !stop.stop_requested();) {
        if (take_task(outer_, thread) || take_inner_task(thread)) {
            idle.lap();
        } else if (idle.seconds() < seconds_before_sleep) {
            std::this_thread::yield();
        } else {
            std::unique_lock lock(mutex_);
            ++sleepers_;
            wake_.wait(lock, stop, [&] { return has_tasks(); });
            --sleepers_;
            idle.lap();
        }
    }
}

}  // namespace gradwire::cpu
