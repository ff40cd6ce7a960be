#pragma once

#include <cuda_runtime.h>
#include <thrust/system/cpp/execution_policy.h>

#include <memory>

namespace stand_in {

/// Finishes the stream's work, and lets the host touch device memory while the result lives.
std::shared_ptr<void> open_device(cudaStream_t stream);

}  // namespace stand_in

namespace thrust::cuda {

/// Thrust's host system takes the place of its CUDA system, whose algorithms also wait for their stream.
struct OnStream : system::cpp::execution_policy<OnStream> {
    std::shared_ptr<void> access;
};

struct Parallel {
    static OnStream on(cudaStream_t stream) { return {{}, stand_in::open_device(stream)}; }
};
inline constexpr Parallel par;

}  // namespace thrust::cuda
