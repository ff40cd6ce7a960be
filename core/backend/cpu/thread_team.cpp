#include "core/backend/cpu/thread_team.h"

#include <omp.h>

#include <algorithm>
#include <exception>
#include <numeric>

#include "core/support/arithmetic.h"

namespace gradwire::cpu {

ThreadTeam::ThreadTeam(std::size_t threads)
    : size_(threads == 0 ? static_cast<std::size_t>(omp_get_num_procs()) : threads) {}

bool ThreadTeam::shares(std::size_t count) const { return count > 1 && size_ > 1 && omp_in_parallel() == 0; }

void ThreadTeam::deal(std::size_t count, FunctionRef<void(std::size_t, std::size_t)> work) const {
    if (!shares(count)) {
        for (std::size_t index = 0; index < count; ++index) {
            work(index, 0);
        }
        return;
    }
    std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) num_threads(static_cast<int>(size_))
    for (std::size_t index = 0; index < count; ++index) {
        try {
            work(index, static_cast<std::size_t>(omp_get_thread_num()));
        } catch (...) {
#pragma omp critical
            failure = std::current_exception();
        }
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

std::size_t ThreadTeam::stripe_length(std::size_t length) {
    return std::max(4 * tile, round_up(ceil_div(length, most_stripes), tile));
}

void ThreadTeam::stripes(std::size_t length, FunctionRef<void(std::size_t, std::size_t)> work) const {
    const std::size_t stripe = stripe_length(length);
    const std::size_t count = ceil_div(length, stripe);
    const auto run = [&](std::size_t index) { work(index * stripe, std::min(length, (index + 1) * stripe)); };
    if (!shares(count)) {
        for (std::size_t index = 0; index < count; ++index) {
            run(index);
        }
        return;
    }
    // A static schedule gives a stripe to the same thread in each pass, which still has it in cache.
#pragma omp parallel for schedule(static) num_threads(static_cast<int>(size_))
    for (std::size_t index = 0; index < count; ++index) {
        run(index);
    }
}

std::array<double, ThreadTeam::most_stripes> ThreadTeam::parts(
    std::size_t length, FunctionRef<double(std::size_t, std::size_t)> part) const {
    std::array<double, most_stripes> results{};
    const std::size_t stripe = stripe_length(length);
    stripes(length, [&](std::size_t begin, std::size_t end) { results[begin / stripe] = part(begin, end); });
    return results;
}

double ThreadTeam::sum(std::size_t length, FunctionRef<double(std::size_t, std::size_t)> part) const {
    const auto results = parts(length, part);
    return std::accumulate(results.begin(), results.end(), 0.0);
}

double ThreadTeam::maximum(std::size_t length, FunctionRef<double(std::size_t, std::size_t)> part) const {
    return std::ranges::max(parts(length, part));
}

}  // namespace gradwire::cpu
