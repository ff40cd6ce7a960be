#include <cblas.h>
#include <cublas_v2.h>

#include <cstdint>
#include <vector>

#include "tests/stand_in/device.h"

using namespace stand_in;

struct cublasContext {
    cudaStream_t stream = nullptr;
    bool has_workspace = false;
    cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

namespace {

cublasStatus_t counted_call() { return call_fails() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS; }

/// A batch of column-major matrices, as they are stored.
struct Matrices {
    const float* first;
    int rows;
    int columns;
    int lead;
    long long stride;

    /// `rows` and `columns` are those after the operation.
    static Matrices before(cublasOperation_t op, Matrices after) {
        if (op == CUBLAS_OP_T) {
            std::swap(after.rows, after.columns);
        }
        return after;
    }

    [[nodiscard]] const float* at(int batch) const { return first + (batch * stride); }
    [[nodiscard]] long long extent() const { return (static_cast<long long>(lead) * (columns - 1)) + rows; }
    [[nodiscard]] bool is_valid(int batches) const {
        return stride >= 0 && is_device_matrix(first, rows, columns, lead) &&
               is_device_vector(first, ((batches - 1) * stride) + extent());
    }
    [[nodiscard]] bool overlaps(const Matrices& other, int batch) const {
        return at(batch) < other.at(batch) + other.extent() && other.at(batch) < at(batch) + extent();
    }

    /// TF32 keeps 10 bits of the fraction.
    [[nodiscard]] std::vector<float> read(int batch, bool tf32) const {
        std::vector<float> values(at(batch), at(batch) + extent());
        for (float& value : values) {
            const std::uint32_t rounded = (std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1FFFU;
            value = tf32 && isfinite(value) ? std::bit_cast<float>(rounded) : value;
        }
        return values;
    }
};

CBLAS_TRANSPOSE for_blas(cublasOperation_t op) { return op == CUBLAS_OP_T ? CblasTrans : CblasNoTrans; }

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_INVALID_VALUE ? "an unsupported value was passed" : "execution failed";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
    const cublasStatus_t status = counted_call();
    *handle = status == CUBLAS_STATUS_SUCCESS ? new cublasContext : nullptr;
    return status;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    handle->has_workspace = false;
    return counted_call();
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
    if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0 || bytes < 16384 || !is_allocated(workspace, bytes)) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    handle->has_workspace = true;
    return counted_call();
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    handle->mode = mode;
    return counted_call();
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                         int n, int k, const float* alpha, const float* a, int lda, long long stride_a,
                                         const float* b, int ldb, long long stride_b, const float* beta, float* c,
                                         int ldc, long long stride_c, int batches) {
    const Matrices left = Matrices::before(op_a, {a, m, k, lda, stride_a});
    const Matrices right = Matrices::before(op_b, {b, k, n, ldb, stride_b});
    const Matrices result{c, m, n, ldc, stride_c};
    bool is_valid = batches > 0 && is_on_host(alpha) && is_on_host(beta) && left.is_valid(batches) &&
                    right.is_valid(batches) && result.is_valid(batches) &&
                    (batches == 1 || stride_c >= result.extent());
    for (int batch = 0; batch < batches && is_valid; ++batch) {
        is_valid = !result.overlaps(left, batch) && !result.overlaps(right, batch);
    }
    // Without the user's workspace, cuBLAS would put allocations into the graph.
    if (!is_valid || (is_capturing(handle->stream) && !handle->has_workspace)) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    const bool tf32 = handle->mode == CUBLAS_TF32_TENSOR_OP_MATH && controls().compute_major >= 8;
    const cudaError_t status = enqueue(handle->stream, [=, scale = *alpha, keep = *beta] {
        for (int batch = 0; batch < batches; ++batch) {
            cblas_sgemm(CblasColMajor, for_blas(op_a), for_blas(op_b), m, n, k, scale, left.read(batch, tf32).data(),
                        lda, right.read(batch, tf32).data(), ldb, keep, c + (batch * stride_c), ldc);
        }
    });
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                           const double* alpha, const double* a, int lda, const double* b, int ldb, const double* beta,
                           double* c, int ldc) {
    if (op_a != CUBLAS_OP_N || op_b != CUBLAS_OP_N || !is_on_host(alpha) || !is_on_host(beta) ||
        !is_device_matrix(a, m, k, lda) || !is_device_matrix(b, k, n, ldb) || !is_device_matrix(c, m, n, ldc)) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    const cudaError_t status = enqueue(handle->stream, [=, scale = *alpha, keep = *beta] {
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, scale, a, lda, b, ldb, keep, c, ldc);
    });
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
