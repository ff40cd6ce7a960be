#include "gpu/runtime/blas.h"

namespace gradwire::gpu {
namespace {

/// What cuBLAS recommends for compute capability 9.0, and more than it does for earlier ones.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;

struct Call {
    cublasHandle_t handle;
    Gemm product;
};

cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

long long stride(ConstBatch matrices) { return static_cast<long long>(matrices.stride); }

/// cuBLAS reads columns where a Gemm has rows, so it is asked for cᵀ = op(b)ᵀ·op(a)ᵀ.
void call_sgemm(const void* argument, cudaStream_t /*stream*/) {
    const auto& [handle, g] = *static_cast<const Call*>(argument);
    const int m = library_size(g.m);
    const int n = library_size(g.n);
    const int k = library_size(g.k);
    check(cublasSetMathMode(handle, g.tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH), "set the precision");
    check(cublasSgemmStridedBatched(handle, operation(g.transpose_b), operation(g.transpose_a), n, m, k, &g.alpha,
                                    g.b.data, g.transpose_b ? k : n, stride(g.b), g.a.data, g.transpose_a ? m : k,
                                    stride(g.a), &g.beta, g.c.data, n, stride(g.c), library_size(g.c.count)),
          "multiply matrices");
}

struct WideCall {
    cublasHandle_t handle;
    double alpha;
    Matrix a;
    Matrix b;
    double beta;
    Matrix c;
};

void call_dgemm(const void* argument, cudaStream_t /*stream*/) {
    const auto& [handle, alpha, a, b, beta, c] = *static_cast<const WideCall*>(argument);
    check(cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, library_size(c.length), library_size(c.count),
                      library_size(a.length), &alpha, b.data, library_size(b.stride), a.data, library_size(a.stride),
                      &beta, c.data, library_size(c.stride)),
          "multiply matrices");
}

}  // namespace

Blas::Blas(Stream& stream) : stream_(stream), workspace_(stream.allocate(workspace_bytes)) {
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle), "start");
    handle_.reset(handle);
    check(cublasSetStream(handle, stream.get()), "take the stream");
    // Without a workspace of its own it allocates inside graphs. Setting the stream resets it, so this comes second.
    check(cublasSetWorkspace(handle, workspace_.get(), workspace_bytes), "take its workspace");
}

void Blas::multiply(double alpha, Matrix a, Matrix b, double beta, Matrix c) {
    stream_.submit({.call = call_dgemm}, WideCall{handle_.get(), alpha, a, b, beta, c});
}

void Blas::gemm(const Gemm& product) {
    if (product.c.count != 0 && product.m != 0 && product.n != 0) {
        stream_.submit({.call = call_sgemm}, Call{handle_.get(), product});
    }
}

}  // namespace gradwire::gpu
