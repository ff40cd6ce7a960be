#pragma once

#include <stdexcept>
#include <string>

#include "core/backend/vector_ops.h"

namespace gradwire {

/// `count` rows of `length` columns. The stride is at least the length, and neither side is 0.
using Matrix = Rows<double>;

/// matrix = left · diagonal(values) · right
struct SingularValues {
    Matrix values;  ///< [1, the shorter side], falling.
    Matrix left;    ///< U, [rows, rows]
    Matrix right;   ///< Vᵀ, [columns, columns]. Its last rows span the null space of a wide matrix.
};

/// A matrix that cannot be factored: it is singular or not finite, or the iteration does not converge.
class FactorizationError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;

    static FactorizationError not_finite() { return FactorizationError("the matrix has a value that is not finite."); }
    static FactorizationError not_converged() { return FactorizationError("the singular values did not converge."); }
    /// `pivot` counts from 1.
    static FactorizationError singular(int pivot) {
        return FactorizationError("the matrix is singular: pivot " + std::to_string(pivot) + " is 0.");
    }
};

/// Arithmetic in double precision.
class MatrixOps {
public:
    virtual ~MatrixOps() = default;

    virtual void widen(ConstBatch from, Matrix to) = 0;
    virtual void narrow(Matrix from, Batch to) = 0;
    /// c = alpha·a·b + beta·c, where c is not read if beta is 0. Each row of a and c may hold several of their lines.
    virtual void multiply(double alpha, Matrix a, Matrix b, double beta, Matrix c) = 0;
    /// sum[0] = Σ weight·from[f] over the moves, in order. There is at least one, and they lie on the host.
    virtual void sum_rows(Matrix from, std::span<const RowMove> moves, Matrix sum) = 0;

    // Unlike all other operations, the factorizations allocate and wait, so a round with one is no graph. Each
    // overwrites `matrix`.

    /// The full SVD.
    virtual void decompose(Matrix matrix, const SingularValues& into) = 0;
    /// By LU with pivoting: each row b of `sides` becomes the x with matrix·x = b.
    virtual void solve(Matrix matrix, Matrix sides) = 0;
    /// By QR: the rows become what Gram–Schmidt would make of them. There are no more rows than columns.
    virtual void orthogonalize(Matrix matrix) = 0;
};

}  // namespace gradwire
