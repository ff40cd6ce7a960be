#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <cstdint>
#include <span>
#include <vector>

#include "tests/stand_in/device.h"

dim3 threadIdx;
dim3 blockIdx;

// A block's threads are fibers. Each warp runs as far as it can before the next starts, and each lane as far as it
// can before the next, in an order that changes from block to block. That is the worst that a card may do, so a
// missing barrier gives wrong values.
namespace stand_in {
namespace {

using boost::context::fiber;

constexpr unsigned warp_lanes = 32;

struct Thread {
    enum class State : std::uint8_t { ready, at_exchange, at_barrier, done };

    fiber self;
    fiber scheduler;
    State state = State::done;
    int line = 0;
    std::uint32_t offer = 0;

    void pause(State until, int at_line) {
        state = until;
        line = at_line;
        scheduler = std::move(scheduler).resume();
    }
};

struct Block {
    std::array<Thread, 1024> threads;
    unsigned size = 0;
    const Work* kernel = nullptr;
    std::array<std::uint32_t, warp_lanes> exchanged{};
    std::uint64_t barriers = 1;
    std::uint64_t count = 0;
};

Block block;

void resume(unsigned number) {
    Thread& thread = block.threads[number];
    if (!thread.self) {
        thread.self = fiber([&thread](fiber&& scheduler) -> fiber {
            thread.scheduler = std::move(scheduler);
            for (;;) {
                (*block.kernel)();
                thread.pause(Thread::State::done, 0);
            }
        });
    }
    threadIdx.x = number;
    thread.self = std::move(thread.self).resume();
}

/// If all wait at one place for what `state` names, lets them go on.
bool release_together(std::span<Thread> threads, Thread::State state) {
    const auto waits = [&](const Thread& thread) { return thread.state == state; };
    if (std::ranges::none_of(threads, waits)) {
        return false;
    }
    if (!std::ranges::all_of(threads, [&](const Thread& t) { return waits(t) && t.line == threads[0].line; })) {
        report_fault("not all threads reach the same barrier, ballot or shuffle");
        return false;
    }
    for (Thread& thread : threads) {
        thread.state = Thread::State::ready;
    }
    return true;
}

void run_warp(unsigned warp, bool backwards) {
    const std::span lanes = std::span(block.threads).subspan(std::size_t{warp} * warp_lanes, warp_lanes);
    do {
        for (unsigned step = 0; step < warp_lanes; ++step) {
            resume((warp * warp_lanes) + (backwards ? warp_lanes - 1 - step : step));
        }
        std::ranges::transform(lanes, block.exchanged.begin(), &Thread::offer);
    } while (release_together(lanes, Thread::State::at_exchange));
}

void run_block() {
    const unsigned warps = block.size / warp_lanes;
    const bool backwards = std::popcount(block.count++) % 2 == 1;  // No period that a repeated round could match.
    do {
        ++block.barriers;
        for (unsigned step = 0; step < warps; ++step) {
            run_warp(backwards ? warps - 1 - step : step, backwards);
        }
    } while (fault().empty() &&
             release_together(std::span(block.threads).first(block.size), Thread::State::at_barrier));
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, const Work& thread) {
    block.kernel = &thread;
    block.size = threads;
    const bool backwards = std::popcount(block.count) % 2 == 0;
    for (unsigned step = 0; step < blocks && fault().empty(); ++step) {
        blockIdx.x = backwards ? blocks - 1 - step : step;
        run_block();
    }
    if (!fault().empty()) {
        std::ranges::for_each(block.threads, [](Thread& stuck) { stuck.self = {}; });
    }
    block.kernel = nullptr;
}

const std::uint32_t* exchange_in_warp(unsigned mask, std::uint32_t value, int line) {
    if (mask != 0xFFFFFFFFU) {
        report_fault("the stand-in has ballots and shuffles only for whole warps");
    }
    Thread& thread = block.threads[threadIdx.x];
    thread.offer = value;
    thread.pause(Thread::State::at_exchange, line);
    return block.exchanged.data();
}

std::uint64_t barrier_count() { return block.barriers; }

unsigned block_size() { return block.size; }

}  // namespace stand_in

void __syncthreads(int line) { stand_in::block.threads[threadIdx.x].pause(stand_in::Thread::State::at_barrier, line); }

unsigned __ballot_sync(unsigned mask, bool vote, int line) {
    const std::uint32_t* votes = stand_in::exchange_in_warp(mask, vote ? 1U << (threadIdx.x % 32) : 0, line);
    unsigned all = 0;
    for (unsigned lane = 0; lane < 32; ++lane) {
        all |= votes[lane];
    }
    return all;
}
