#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>

#include <memory>
#include <type_traits>

namespace gradwire::gpu {

/// Throw unless the status is success. `task` completes "… failed to".
void check(cudaError_t status, const char* task);
void check(cublasStatus_t status, const char* task);
void check(cusolverStatus_t status, const char* task);

/// Prints the first failure of a clean-up, which has nobody to throw to. A broken card fails all the others too.
void report_cleanup(const char* message) noexcept;

template <auto Destroy>
struct Destroyer {
    template <class T>
    void operator()(T* handle) const noexcept {
        try {
            check(Destroy(handle), "clean up");
        } catch (const std::exception& error) {
            report_cleanup(error.what());
        }
    }
};

/// Owns one of the libraries' opaque pointers.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

/// A size as the int that cuBLAS and cuSOLVER take; throws if it is too large.
int library_size(std::size_t size);

}  // namespace gradwire::gpu
