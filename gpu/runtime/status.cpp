#include "gpu/runtime/status.h"

#include <atomic>
#include <cstdio>
#include <limits>
#include <stdexcept>
#include <string>

namespace gradwire::gpu {
namespace {

[[noreturn]] void fail(const char* library, const char* task, const std::string& cause) {
    throw std::runtime_error(std::string(library) + " failed to " + task + ": " + cause + '.');
}

}  // namespace

void check(cudaError_t status, const char* task) {
    if (status != cudaSuccess) {
        cudaGetLastError();  // Thrust would take an error that is still noted for its own.
        fail("CUDA", task, cudaGetErrorString(status));
    }
}

void check(cublasStatus_t status, const char* task) {
    if (status != CUBLAS_STATUS_SUCCESS) {
        fail("cuBLAS", task, cublasGetStatusString(status));
    }
}

void check(cusolverStatus_t status, const char* task) {
    if (status != CUSOLVER_STATUS_SUCCESS) {
        fail("cuSOLVER", task,
             status == CUSOLVER_STATUS_ALLOC_FAILED ? "out of memory" : "status " + std::to_string(status));
    }
}

void report_cleanup(const char* message) noexcept {
    static std::atomic_flag reported;
    if (!reported.test_and_set()) {
        static_cast<void>(std::fprintf(stderr, "gradwire: %s\n", message));
    }
}

int library_size(std::size_t size) {
    if (size > std::numeric_limits<int>::max()) {
        throw std::runtime_error("a tensor has " + std::to_string(size) +
                                 " values, but the limit on a GPU is 2147483647. Use a smaller batch or model.");
    }
    return static_cast<int>(size);
}

}  // namespace gradwire::gpu
