#include "gpu/runtime/blas.h"

namespace gradwire::gpu {
namespace {

/// What cuBLAS recommends for compute capability 9.0, and more than it does for earlier ones.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;

struct Call {
    cublasHandle_t handle;
    Gemm product;
    Factor a;
    Factor b;
    cudaDataType factor_type;
    cublasComputeType_t compute_type;
};

cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

long long wide(std::size_t stride) { return static_cast<long long>(stride); }

/// The fast types allow cuBLAS to round, and leave it free to keep more bits.
cublasComputeType_t compute_type(Precision precision) {
    if (precision == Precision::float32) {
        return CUBLAS_COMPUTE_32F;
    }
    return precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F_FAST_16BF;
}

/// cuBLAS reads columns where a Gemm has rows, so it is asked for cᵀ = op(b)ᵀ·op(a)ᵀ.
void call_gemm(const void* argument, cudaStream_t /*stream*/) {
    const auto& [handle, g, a, b, type, compute] = *static_cast<const Call*>(argument);
    const int n = library_size(g.n);
    check(cublasGemmStridedBatchedEx(handle, operation(g.transpose_b), operation(g.transpose_a), n, library_size(g.m),
                                     library_size(g.k), &g.alpha, b.data, type, library_size(b.lead), wide(b.stride),
                                     a.data, type, library_size(a.lead), wide(a.stride), &g.beta, g.c.data, CUDA_R_32F,
                                     n, wide(g.c.stride), library_size(g.c.count), compute, CUBLAS_GEMM_DEFAULT),
          "multiply matrices");
}

void submit(Stream& stream, const Call& call) {
    if (call.product.c.count != 0 && call.product.m != 0 && call.product.n != 0) {
        stream.submit({.call = call_gemm}, call);
    }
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
    // Rows of several lines are a batch of matrices.
    const bool is_batch = a.length != b.count;
    const Matrix left = is_batch ? a.split(a.length / b.count) : a;
    const Matrix result = is_batch ? c.split(left.count) : c;
    check(cublasDgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, library_size(result.length),
                                    library_size(result.count), library_size(b.count), &alpha, b.data,
                                    library_size(b.stride), 0, a.data, library_size(left.stride), wide(a.stride), &beta,
                                    c.data, library_size(result.stride), wide(c.stride),
                                    is_batch ? library_size(c.count) : 1),
          "multiply matrices");
}

}  // namespace

Blas::Blas(Stream& stream, bool has_tensor_cores)
    : stream_(stream), has_tensor_cores_(has_tensor_cores), workspace_(stream.allocate(workspace_bytes)) {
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
    const Factor a{product.a.data, product.transpose_a ? product.m : product.k, product.a.stride};
    const Factor b{product.b.data, product.transpose_b ? product.k : product.n, product.b.stride};
    // Before compute capability 8.0, cuBLAS may refuse the fast types.
    const Precision precision = has_tensor_cores_ ? product.precision : Precision::float32;
    submit(stream_, {handle_.get(), product, a, b, CUDA_R_32F, compute_type(precision)});
}

void Blas::gemm_of_bf16(const Gemm& product, const Factor& a, const Factor& b) {
    submit(stream_, {handle_.get(), product, a, b, CUDA_R_16BF, CUBLAS_COMPUTE_32F});
}

}  // namespace gradwire::gpu
