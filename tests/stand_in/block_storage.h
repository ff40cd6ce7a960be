#pragma once

#include <algorithm>
#include <array>

#include "tests/stand_in/device_language.h"

namespace stand_in {

/// The TempStorage of CUB's block-wide algorithms, which cannot run on a host. As CUB documents, it may be used
/// again only after a barrier.
template <class T, int Threads, int PerThread = 1>
struct BlockStorage {
    std::array<T, std::size_t{Threads} * PerThread> values;
    T total;
    std::uint64_t released_at;

    /// Collects every thread's values, has one thread call `algorithm`, and hands the values back.
    template <class Algorithm>
    void apply(T* own, const Algorithm& algorithm) {
        if (released_at == barrier_count() || block_size() != Threads) {
            report_fault("CUB's storage is used again without a barrier, or by a block of another size");
        }
        T* place = &values[std::size_t{threadIdx.x} * PerThread];
        std::copy_n(own, PerThread, place);
        __syncthreads();
        if (threadIdx.x == 0) {
            algorithm();
        }
        __syncthreads();
        std::copy_n(place, PerThread, own);
        released_at = barrier_count();
    }
};

}  // namespace stand_in
