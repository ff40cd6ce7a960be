#include <cblas.h>
#include <lapack.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "core/backend/cpu/operations.h"

// LAPACK reads columns where a Matrix has rows, so every call below sees the transpose.
namespace gradwire::cpu {
namespace {

/// OpenBLAS's serial build shares its buffers between callers, and runs may be side by side.
[[nodiscard]] std::unique_lock<std::mutex> library_turn() {
    static std::mutex mutex;
    return std::unique_lock(mutex);
}

struct Transposed {
    explicit Transposed(Matrix matrix)
        : values(matrix.data),
          rows(static_cast<lapack_int>(matrix.length)),
          columns(static_cast<lapack_int>(matrix.count)),
          lead(static_cast<lapack_int>(matrix.stride)) {}

    double* values;
    lapack_int rows;
    lapack_int columns;
    lapack_int lead;
};

/// Returns the routine's info, unless that reports a wrong argument.
lapack_int checked(lapack_int info) {
    if (info < 0) {
        throw std::logic_error("LAPACK refused its argument " + std::to_string(-info) + '.');
    }
    return info;
}

/// Calls routine(work, size, info) once to learn how much workspace it wants, and again with that much.
template <class Routine>
lapack_int with_workspace(const Routine& routine) {
    double wanted = 0;
    lapack_int size = -1;
    lapack_int info = 0;
    routine(&wanted, &size, &info);
    checked(info);
    size = static_cast<lapack_int>(wanted);
    std::vector<double> work(static_cast<std::size_t>(size));
    routine(work.data(), &size, &info);
    return checked(info);
}

class LapackMatrixOps final : public HostMatrixOps {
public:
    /// cᵀ = bᵀ·aᵀ
    void multiply_once(double alpha, Matrix a, Matrix b, double beta, Matrix c) override {
        const auto turn = library_turn();
        const Transposed left(b);
        const Transposed right(a);
        const Transposed result(c);
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, result.rows, result.columns, left.columns, alpha,
                    left.values, left.lead, right.values, right.lead, beta, result.values, result.lead);
    }

    /// Aᵀ = V·Σ·Uᵀ, and by columns V and Uᵀ are Vᵀ and U by rows.
    void decompose(Matrix matrix, const SingularValues& into) override {
        const auto turn = library_turn();
        require_finite(matrix);
        const Transposed a(matrix);
        const Transposed left(into.left);
        const Transposed right(into.right);
        std::vector<lapack_int> integers(8 * into.values.length);
        const lapack_int unconverged = with_workspace([&](double* work, const lapack_int* size, lapack_int* info) {
            LAPACK_dgesdd("A", &a.rows, &a.columns, a.values, &a.lead, into.values.data, right.values, &right.lead,
                          left.values, &left.lead, work, size, integers.data(), info);
        });
        if (unconverged != 0) {
            throw FactorizationError::not_converged();
        }
    }

    void solve(Matrix matrix, Matrix sides) override {
        const auto turn = library_turn();
        require_finite(matrix);
        require_finite(sides);
        const Transposed a(matrix);
        const Transposed b(sides);
        std::vector<lapack_int> pivots(matrix.count);
        lapack_int info = 0;
        LAPACK_dgetrf(&a.rows, &a.columns, a.values, &a.lead, pivots.data(), &info);
        if (checked(info) != 0) {
            throw FactorizationError::singular(info);
        }
        LAPACK_dgetrs("T", &a.rows, &b.columns, a.values, &a.lead, pivots.data(), b.values, &b.lead, &info);
        checked(info);
    }

    void orthogonalize(Matrix matrix) override {
        const auto turn = library_turn();
        require_finite(matrix);
        const Transposed a(matrix);
        std::vector<double> reflectors(matrix.count);
        with_workspace([&](double* work, const lapack_int* size, lapack_int* info) {
            LAPACK_dgeqrf(&a.rows, &a.columns, a.values, &a.lead, reflectors.data(), work, size, info);
        });
        // Gram–Schmidt leaves R a positive diagonal; Householder's signs are arbitrary.
        std::vector<double> signs(matrix.count);
        for (std::size_t row = 0; row < matrix.count; ++row) {
            signs[row] = matrix[row][row] < 0 ? -1 : 1;
        }
        with_workspace([&](double* work, const lapack_int* size, lapack_int* info) {
            LAPACK_dorgqr(&a.rows, &a.columns, &a.columns, a.values, &a.lead, reflectors.data(), work, size, info);
        });
        for (std::size_t row = 0; row < matrix.count; ++row) {
            std::for_each_n(matrix[row], matrix.length, [&](double& value) { value *= signs[row]; });
        }
    }
};

}  // namespace

std::unique_ptr<MatrixOps> make_matrix_ops() { return std::make_unique<LapackMatrixOps>(); }

}  // namespace gradwire::cpu
