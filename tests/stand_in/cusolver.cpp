#include <cusolverDn.h>
#include <lapack.h>

#include <algorithm>

#include "tests/stand_in/device.h"

using namespace stand_in;

struct cusolverDnContext {
    cudaStream_t stream = nullptr;
};

namespace {

// Each is enough for LAPACK, which does the arithmetic. They differ, so that one cannot pass for another.
int svd_size(int m, int n) { return (5 * (m + n)) + 1; }
int lu_size(int m, int n) { return m + n + 2; }
int qr_size(int m, int n) { return m + n + 3; }
int q_size(int m, int n) { return m + n + 4; }

cusolverStatus_t answer(int* size, int value, bool is_valid) {
    if (call_fails() || !is_valid || !is_on_host(size)) {
        return CUSOLVER_STATUS_INVALID_VALUE;
    }
    *size = value;
    return CUSOLVER_STATUS_SUCCESS;
}

bool has_workspace(const double* work, int given, int needed) {
    return given >= needed && is_device_vector(work, given);
}

/// devInfo lies on the device, and is written only when the stream gets there.
cusolverStatus_t submit(cusolverDnHandle_t handle, bool is_valid, int* info, const Work& routine) {
    if (!is_valid || !is_device_vector(info, 1)) {
        return CUSOLVER_STATUS_INVALID_VALUE;
    }
    const cudaError_t status = enqueue(handle->stream, [=, forced = controls().forced_info] {
        routine();
        *info = forced != 0 ? forced : *info;
    });
    return status == cudaSuccess ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

}  // namespace

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
    if (call_fails()) {
        return CUSOLVER_STATUS_ALLOC_FAILED;
    }
    *handle = new cusolverDnContext;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
    delete handle;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return call_fails() ? CUSOLVER_STATUS_EXECUTION_FAILED : CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDgesvd_bufferSize(cusolverDnHandle_t /*handle*/, int m, int n, int* size) {
    return answer(size, svd_size(m, n), m >= 0 && n >= 0);
}

cusolverStatus_t cusolverDnDgesvd(cusolverDnHandle_t handle, signed char job_u, signed char job_vt, int m, int n,
                                  double* a, int lda, double* s, double* u, int ldu, double* vt, int ldvt, double* work,
                                  int size, double* superdiagonal, int* info) {
    const bool is_valid = m >= n && job_u == 'A' && job_vt == 'A' && is_device_matrix(a, m, n, lda) &&
                          is_device_vector(s, n) && is_device_matrix(u, m, m, ldu) &&
                          is_device_matrix(vt, n, n, ldvt) && has_workspace(work, size, svd_size(m, n)) &&
                          (superdiagonal == nullptr || is_device_vector(superdiagonal, n - 1));
    return submit(handle, is_valid, info,
                  [=] { LAPACK_dgesvd("A", "A", &m, &n, a, &lda, s, u, &ldu, vt, &ldvt, work, &size, info); });
}

cusolverStatus_t cusolverDnDgetrf_bufferSize(cusolverDnHandle_t /*handle*/, int m, int n, double* a, int lda,
                                             int* size) {
    return answer(size, lu_size(m, n), is_device_matrix(a, m, n, lda));
}

cusolverStatus_t cusolverDnDgetrf(cusolverDnHandle_t handle, int m, int n, double* a, int lda, double* work,
                                  int* pivots, int* info) {
    const bool is_valid = is_device_matrix(a, m, n, lda) && is_device_vector(work, lu_size(m, n)) &&
                          is_device_vector(pivots, std::min(m, n));
    return submit(handle, is_valid, info, [=] { LAPACK_dgetrf(&m, &n, a, &lda, pivots, info); });
}

cusolverStatus_t cusolverDnDgetrs(cusolverDnHandle_t handle, cublasOperation_t op, int n, int sides, const double* a,
                                  int lda, const int* pivots, double* b, int ldb, int* info) {
    const bool is_valid =
        is_device_matrix(a, n, n, lda) && is_device_vector(pivots, n) && is_device_matrix(b, n, sides, ldb);
    return submit(handle, is_valid, info,
                  [=] { LAPACK_dgetrs(op == CUBLAS_OP_T ? "T" : "N", &n, &sides, a, &lda, pivots, b, &ldb, info); });
}

cusolverStatus_t cusolverDnDgeqrf_bufferSize(cusolverDnHandle_t /*handle*/, int m, int n, double* a, int lda,
                                             int* size) {
    return answer(size, qr_size(m, n), is_device_matrix(a, m, n, lda));
}

cusolverStatus_t cusolverDnDgeqrf(cusolverDnHandle_t handle, int m, int n, double* a, int lda, double* tau,
                                  double* work, int size, int* info) {
    const bool is_valid = is_device_matrix(a, m, n, lda) && is_device_vector(tau, std::min(m, n)) &&
                          has_workspace(work, size, qr_size(m, n));
    return submit(handle, is_valid, info, [=] { LAPACK_dgeqrf(&m, &n, a, &lda, tau, work, &size, info); });
}

cusolverStatus_t cusolverDnDorgqr_bufferSize(cusolverDnHandle_t /*handle*/, int m, int n, int k, const double* a,
                                             int lda, const double* tau, int* size) {
    return answer(size, q_size(m, n), m >= n && n >= k && is_device_matrix(a, m, n, lda) && is_device_vector(tau, k));
}

cusolverStatus_t cusolverDnDorgqr(cusolverDnHandle_t handle, int m, int n, int k, double* a, int lda, const double* tau,
                                  double* work, int size, int* info) {
    const bool is_valid = m >= n && n >= k && is_device_matrix(a, m, n, lda) && is_device_vector(tau, k) &&
                          has_workspace(work, size, q_size(m, n));
    return submit(handle, is_valid, info, [=] { LAPACK_dorgqr(&m, &n, &k, a, &lda, tau, work, &size, info); });
}
