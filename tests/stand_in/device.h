#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <string>

#include "tests/stand_in/controls.h"

/// What the stand-in's runtime and libraries share.
namespace stand_in {

// Device memory, which the host cannot touch unless it holds a DeviceAccess.

/// Null if there is no room. The memory is filled with NaN.
void* allocate(std::size_t bytes);
/// False if `block` is no allocation.
bool release(void* block);
bool is_on_host(const void* pointer);
/// Stricter: a sanitizer reserves terabytes, into which any two numbers may seem to point.
bool is_touched_on_host(const void* pointer);
/// Whether it points into, or just past, a block from cudaHostAlloc().
bool is_pinned(const void* pointer);
/// Whether all of the range lies in one allocation.
bool is_allocated(const void* begin, std::size_t bytes);

/// Whether a column-major matrix, or a vector, has a valid leading dimension and lies in one allocation.
template <class T>
bool is_device_matrix(const T* first, long long rows, long long columns, long long lead) {
    const long long values = rows == 0 || columns == 0 ? 0 : (lead * (columns - 1)) + rows;
    return rows >= 0 && columns >= 0 && lead >= std::max(rows, 1LL) &&
           is_allocated(first, static_cast<std::size_t>(values) * sizeof(T));
}
template <class T>
bool is_device_vector(const T* first, long long length) {
    return is_device_matrix(first, length, 1, std::max(length, 1LL));
}

class DeviceAccess {
public:
    DeviceAccess();
    DeviceAccess(const DeviceAccess&) = delete;
    DeviceAccess& operator=(const DeviceAccess&) = delete;
    ~DeviceAccess();
};

// Streams.

using Work = std::function<void()>;

/// The work is done at the next synchronization, or goes into the graph that the stream is capturing.
cudaError_t enqueue(cudaStream_t stream, Work work);
bool is_capturing(cudaStream_t stream);
/// Counts a call, and tells whether it must fail: after a fault, or because a test says so.
bool call_fails();
/// Notes an error for cudaGetLastError(), and returns it.
cudaError_t failed(cudaError_t error);
/// Refuses a launch, or makes the work for it from a copy of its argument.
cudaError_t prepare_launch(const cudaKernelNodeParams& launch, Work& work);
/// Calls `thread` as every thread of every block.
void run_grid(unsigned blocks, unsigned threads, const Work& thread);
/// Why a kernel failed; empty if none has.
std::string& fault();

}  // namespace stand_in
