#include <cblas.h>
#include <cublas_v2.h>

#include <cstdint>
#include <cstring>
#include <vector>

#include "tests/stand_in/device.h"

using namespace stand_in;

struct cublasContext {
    cudaStream_t stream = nullptr;
    bool has_workspace = false;
};

namespace {

cublasStatus_t counted_call() { return call_fails() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS; }

/// A batch of column-major matrices, as they are stored.
struct Matrices {
    const void* first;
    cudaDataType type;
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

    [[nodiscard]] long long value_bytes() const { return type == CUDA_R_16BF ? 2 : 4; }
    [[nodiscard]] long long extent() const { return (static_cast<long long>(lead) * (columns - 1)) + rows; }
    [[nodiscard]] const std::byte* at(int batch) const {
        return static_cast<const std::byte*>(first) + (batch * stride * value_bytes());
    }
    [[nodiscard]] const std::byte* end(int batch) const { return at(batch) + (extent() * value_bytes()); }
    [[nodiscard]] bool is_valid(int batches) const {
        return stride >= 0 && rows >= 0 && columns >= 0 && lead >= std::max(rows, 1) &&
               is_device_vector(at(0), end(batches - 1) - at(0));
    }
    [[nodiscard]] bool overlaps(const Matrices& other, int batch) const {
        return at(batch) < other.end(batch) && other.at(batch) < end(batch);
    }

    /// Of the fraction's 23 bits, TF32 keeps 10 and bf16 keeps 7.
    [[nodiscard]] std::vector<float> read(int batch, cublasComputeType_t compute) const {
        std::vector<float> values(static_cast<std::size_t>(extent()));
        const auto bytes = static_cast<std::size_t>(value_bytes());
        const std::uint32_t half = compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? 0x1000U : 0x8000U;
        for (std::size_t i = 0; i < values.size(); ++i) {
            std::uint32_t bits = 0;
            std::memcpy(&bits, at(batch) + (i * bytes), bytes);
            values[i] = std::bit_cast<float>(bits << (32 - (8 * bytes)));
            if (compute != CUBLAS_COMPUTE_32F && isfinite(values[i])) {
                values[i] = std::bit_cast<float>((bits + half) & ~((2 * half) - 1));
            }
        }
        return values;
    }
};

CBLAS_TRANSPOSE for_blas(cublasOperation_t op) { return op == CUBLAS_OP_T ? CblasTrans : CblasNoTrans; }

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_EXECUTION_FAILED ? "execution failed" : "an unsupported value was passed";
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

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType type_a, int lda,
                                          long long stride_a, const void* b, cudaDataType type_b, int ldb,
                                          long long stride_b, const void* beta, void* c, cudaDataType type_c, int ldc,
                                          long long stride_c, int batches, cublasComputeType_t compute,
                                          cublasGemmAlgo_t /*algorithm*/) {
    const Matrices left = Matrices::before(op_a, {a, type_a, m, k, lda, stride_a});
    const Matrices right = Matrices::before(op_b, {b, type_b, k, n, ldb, stride_b});
    const Matrices result{c, type_c, m, n, ldc, stride_c};
    const bool is_plain = type_a == CUDA_R_32F && compute == CUBLAS_COMPUTE_32F;
    if (type_a != type_b || type_c != CUDA_R_32F || (type_a == CUDA_R_16BF && compute != CUBLAS_COMPUTE_32F) ||
        (!is_plain && controls().compute_major < 8)) {
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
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
    const cudaError_t status = enqueue(
        handle->stream, [=, scale = *static_cast<const float*>(alpha), keep = *static_cast<const float*>(beta)] {
            for (int batch = 0; batch < batches; ++batch) {
                cblas_sgemm(CblasColMajor, for_blas(op_a), for_blas(op_b), m, n, k, scale,
                            left.read(batch, compute).data(), lda, right.read(batch, compute).data(), ldb, keep,
                            static_cast<float*>(c) + (batch * stride_c), ldc);
            }
        });
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                         int n, int k, const double* alpha, const double* a, int lda,
                                         long long stride_a, const double* b, int ldb, long long stride_b,
                                         const double* beta, double* c, int ldc, long long stride_c, int batches) {
    bool is_valid = op_a == CUBLAS_OP_N && op_b == CUBLAS_OP_N && is_on_host(alpha) && is_on_host(beta) &&
                    batches > 0 && (batches == 1 || stride_c >= Matrices{c, {}, m, n, ldc, stride_c}.extent());
    for (int batch = 0; batch < batches && is_valid; ++batch) {
        is_valid = is_device_matrix(a + (batch * stride_a), m, k, lda) &&
                   is_device_matrix(b + (batch * stride_b), k, n, ldb) &&
                   is_device_matrix(c + (batch * stride_c), m, n, ldc);
    }
    if (!is_valid) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    const cudaError_t status = enqueue(handle->stream, [=, scale = *alpha, keep = *beta] {
        for (int batch = 0; batch < batches; ++batch) {
            cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, scale, a + (batch * stride_a), lda,
                        b + (batch * stride_b), ldb, keep, c + (batch * stride_c), ldc);
        }
    });
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
