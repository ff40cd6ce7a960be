#include "core/backend/cpu/thread_team.h"

#include <algorithm>
#include <numeric>

#include "core/backend/cpu/thread_pool.h"
#include "core/base/support/arithmetic.h"

namespace gradwire::cpu {

ThreadTeam::ThreadTeam(std::shared_ptr<Cores> cores)
    : size_(cores->threads), pool_(std::make_unique<ThreadPool>(std::move(cores))) {}

ThreadTeam::~ThreadTeam() = default;

void ThreadTeam::deal(std::size_t count, FunctionRef<void(std::size_t, std::size_t)> work) const {
    pool_->run(count, work, ThreadPool::Length::lasting);
}

std::size_t ThreadTeam::stripe_length(std::size_t length) {
    return std::max(4 * tile, round_up(ceil_div(length, most_stripes), tile));
}

void ThreadTeam::stripes(std::size_t length, FunctionRef<void(std::size_t, std::size_t)> work) const {
    const std::size_t stripe = stripe_length(length);
    // Shorter passes find their values in the cache of the thread that has just made them.
    pool_->run(
        ceil_div(length, stripe),
        [&](std::size_t index, std::size_t /*slot*/) { work(index * stripe, std::min(length, (index + 1) * stripe)); },
        length >= 128 * tile ? ThreadPool::Length::lasting : ThreadPool::Length::brief);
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
