#pragma once

#include "gpu/runtime/stream.h"

namespace gradwire::gpu {

/// Matrix products through cuBLAS: all rows of a batch in one strided-batched call.
class Blas {
public:
    explicit Blas(Stream& stream);

    void gemm(const Gemm& product);
    void multiply(double alpha, Matrix a, Matrix b, double beta, Matrix c);

private:
    Stream& stream_;
    Allocation workspace_;
    Owned<cublasHandle_t, cublasDestroy> handle_;
};

}  // namespace gradwire::gpu
