#pragma once

#include "gpu/kernels/launch.cuh"

namespace gradwire::gpu {

/// A thread loads this many values before it stores one. With fewer loads in flight, memory would stand idle.
constexpr unsigned thread_values = 4;
constexpr unsigned tile_values = thread_values * block_threads;

/// Calls visit(slot, i) for those of this thread's places in [begin, begin + tile_values) that lie before `end`.
template <class Visit>
__device__ void for_own_values(Index begin, Index end, const Visit& visit) {
#pragma unroll
    for (unsigned slot = 0; slot < thread_values; ++slot) {
        if (const Index i = begin + (slot * block_threads) + threadIdx.x; i < end) {
            visit(slot, i);
        }
    }
}

template <class Operation>
__device__ void transform_stripe(const Stripe& stripe, const Operation& operation) {
    for (Index begin = stripe.begin; begin < stripe.end; begin += tile_values) {
        decltype(operation.load(0, 0)) loaded[thread_values] = {};
        for_own_values(begin, stripe.end,
                       [&](unsigned slot, Index i) { loaded[slot] = operation.load(stripe.row, i); });
        for_own_values(begin, stripe.end,
                       [&](unsigned slot, Index i) { operation.store(stripe.row, i, loaded[slot]); });
    }
}

template <class Operation>
struct Transform {
    Operation operation;

    __device__ void operator()(const Stripe& stripe) const { transform_stripe(stripe, operation); }
};

/// operation.store(row, i, operation.load(row, i)) for every value.
template <class Operation>
void transform(Stream& stream, std::size_t rows, std::size_t length, const Operation& operation) {
    launch(stream, Grid::tiles(rows, length, tile_values), Transform<Operation>{operation});
}

template <class T, class Formula>
struct Generate {
    Rows<T> out;
    Formula formula;

    [[nodiscard]] __device__ T load(Index row, Index i) const { return formula(row, i); }
    __device__ void store(Index row, Index i, T value) const { out[row][i] = value; }
};

/// out[row][i] = formula(row, i)
template <class T, class Formula>
void generate(Stream& stream, Rows<T> out, const Formula& formula) {
    transform(stream, out.count, out.length, Generate<T, Formula>{out, formula});
}

template <class Visit>
struct ForEach {
    Visit visit;

    __device__ void operator()(const Stripe& stripe) const {
        if (const Index i = stripe.begin + threadIdx.x; i < stripe.end) {
            visit(stripe.row, i);
        }
    }
};

/// visit(row, i) in a thread each, for scattered work.
template <class Visit>
void for_each(Stream& stream, std::size_t rows, std::size_t length, const Visit& visit) {
    launch(stream, Grid::tiles(rows, length, block_threads), ForEach<Visit>{visit});
}

}  // namespace gradwire::gpu
