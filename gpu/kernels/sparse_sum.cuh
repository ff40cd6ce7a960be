#pragma once

#include "gpu/kernels/delivery.cuh"

namespace gradwire::gpu {

/// One sender's sparse payload.
struct SparseEntries {
    __device__ SparseEntries(const Packets& packets, Index sender)
        : count(packets.header(sender).payload_bytes / 8),
          indices(packets.payload<Index>(sender)),
          values(packets.payload<float>(sender) + count) {}

    [[nodiscard]] __device__ Index count_below(Index index) const {
        Index low = 0;
        for (Index high = count; low < high;) {
            const Index middle = (low + high) / 2;
            if (indices[middle] < index) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }

    Index count;
    const Index* indices;
    const float* values;
};

constexpr unsigned longest_sparse_tile = 4096;

/// A block adds its tile up in shared memory, sender after sender, so the target is written once and in order.
template <class Sink>
struct SparseSum {
    Packets packets;
    Sink sink;

    struct Deliver {
        const Sink& sink;
        const float* sums;
        Index begin;

        [[nodiscard]] __device__ auto load(Index row, Index i) const { return sink.load(row, i); }
        template <class State>
        __device__ void store(Index row, Index i, const State& state) const {
            sink.store(row, i, state, sums[i - begin]);
        }
    };

    __device__ void operator()(const Stripe& stripe) const {
        __shared__ float sums[longest_sparse_tile];
        __shared__ Index bounds[block_threads];  // Per sender, where the tile's entries begin and end.
        for (Index i = threadIdx.x; i < stripe.end - stripe.begin; i += block_threads) {
            sums[i] = 0;
        }
        const auto senders = static_cast<Index>(packets.count());
        for (Index first = 0; first < senders; first += block_threads / 2) {
            if (const Index sender = first + (threadIdx.x / 2); sender < senders) {
                bounds[threadIdx.x] =
                    SparseEntries(packets, sender).count_below(threadIdx.x % 2 == 0 ? stripe.begin : stripe.end);
            }
            __syncthreads();
            for (Index sender = first; sender < smaller(first + (block_threads / 2), senders); ++sender) {
                const SparseEntries entries(packets, sender);
                const Index own = 2 * (sender - first);
                for (Index j = bounds[own] + threadIdx.x; j < bounds[own + 1]; j += block_threads) {
                    sums[entries.indices[j] - stripe.begin] += entries.values[j];
                }
                __syncthreads();
            }
        }
        transform_stripe(stripe, Deliver{sink, sums, stripe.begin});
    }
};

/// Long tiles spread the cost of the searches; short ones give a small tensor enough blocks.
template <class Sink>
void sum_sparse(Stream& stream, const Packets& packets, const Sink& sink) {
    const std::size_t length = sink.target.rows.length;
    const std::size_t tile = length >= 1'000'000 ? longest_sparse_tile : tile_values;
    launch(stream, Grid::tiles(1, length, tile), SparseSum<Sink>{packets, sink});
}

}  // namespace gradwire::gpu
