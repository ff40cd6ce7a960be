#include <algorithm>
#include <cmath>
#include <valarray>
#include <vector>

#include "core/backend/reference/operations.h"

namespace gradwire::reference {
namespace {

using Vector = std::valarray<double>;
using Vectors = std::vector<Vector>;

double dot(const Vector& a, const Vector& b) { return (a * b).sum(); }

Vectors read(Matrix matrix, bool transposed = false) {
    require_finite(matrix);
    Vectors vectors(transposed ? matrix.length : matrix.count, Vector(transposed ? matrix.count : matrix.length));
    for_each_value(matrix,
                   [&](std::size_t i, std::size_t j) { (transposed ? vectors[j][i] : vectors[i][j]) = matrix[i][j]; });
    return vectors;
}

void write(const Vectors& vectors, Matrix matrix, bool transposed = false) {
    for_each_value(matrix,
                   [&](std::size_t i, std::size_t j) { matrix[i][j] = transposed ? vectors[j][i] : vectors[i][j]; });
}

Vectors identity(std::size_t side) {
    Vectors rows(side, Vector(side));
    for (std::size_t i = 0; i < side; ++i) {
        rows[i][i] = 1;
    }
    return rows;
}

Vector outside(const Vectors& basis, Vector vector) {
    for (std::size_t step = 0; step < 2 * basis.size(); ++step) {
        vector -= dot(vector, basis[step % basis.size()]) * basis[step % basis.size()];
    }
    return vector;
}

/// Adds the direction of `vector` that the basis lacks; if there is none, that of the axis it lacks most.
void extend(Vectors& basis, const Vector& vector) {
    Vector best = outside(basis, vector);
    if (dot(best, best) <= 1e-24 * dot(vector, vector)) {
        best = 0;
        for (const Vector& axis : identity(vector.size())) {
            if (const Vector rest = outside(basis, axis); dot(rest, rest) > dot(best, best)) {
                best = rest;
            }
        }
    }
    basis.emplace_back(best / std::sqrt(dot(best, best)));
}

void rotate(Vector& a, Vector& b, double angle) {
    const Vector turned = (std::cos(angle) * a) + (std::sin(angle) * b);
    b = (std::cos(angle) * b) - (std::sin(angle) * a);
    a = turned;
}

/// One-sided Jacobi: turns pairs of vectors until all are orthogonal, the longer first. Returns the rotation.
Vectors make_orthogonal(Vectors& vectors) {
    Vectors rotation = identity(vectors.size());
    for (int sweep = 0; sweep < 30; ++sweep) {
        for (std::size_t i = 0; i < vectors.size(); ++i) {
            for (std::size_t j = i + 1; j < vectors.size(); ++j) {
                const double difference = dot(vectors[i], vectors[i]) - dot(vectors[j], vectors[j]);
                const double angle = std::atan2(2 * dot(vectors[i], vectors[j]), difference) / 2;
                rotate(vectors[i], vectors[j], angle);
                rotate(rotation[i], rotation[j], angle);
            }
        }
    }
    return rotation;
}

class ReferenceMatrixOps final : public HostMatrixOps {
public:
    void multiply_once(double alpha, Matrix a, Matrix b, double beta, Matrix c) override {
        for_each_value(c, [&](std::size_t i, std::size_t j) {
            double sum = 0;
            for (std::size_t l = 0; l < a.length; ++l) {
                sum += a[i][l] * b[l][j];
            }
            c[i][j] = (alpha * sum) + (beta == 0 ? 0 : beta * c[i][j]);
        });
    }

    void decompose(Matrix matrix, const SingularValues& into) override {
        const bool tall = matrix.count > matrix.length;
        Vectors vectors = read(matrix, tall);
        const Vectors short_side = make_orthogonal(vectors);
        Vectors long_side;
        for (std::size_t i = 0; i < vectors.size(); ++i) {
            into.values[0][i] = std::sqrt(dot(vectors[i], vectors[i]));
            extend(long_side, vectors[i]);
        }
        while (long_side.size() < vectors[0].size()) {
            extend(long_side, Vector(vectors[0].size()));
        }
        write(tall ? long_side : short_side, into.left, true);
        write(tall ? short_side : long_side, into.right);
    }

    void solve(Matrix matrix, Matrix sides) override {
        Vectors rows = read(matrix);
        Vectors solved = read(sides, true);
        for (std::size_t column = 0; column < rows.size(); ++column) {
            std::size_t pivot = column;
            for (std::size_t row = column; row < rows.size(); ++row) {
                pivot = std::abs(rows[row][column]) > std::abs(rows[pivot][column]) ? row : pivot;
            }
            std::swap(rows[column], rows[pivot]);
            std::swap(solved[column], solved[pivot]);
            const double divisor = rows[column][column];
            if (divisor == 0) {
                throw FactorizationError::singular(static_cast<int>(column + 1));
            }
            rows[column] /= divisor;
            solved[column] /= divisor;
            for (std::size_t row = 0; row < rows.size(); ++row) {
                const double factor = row == column ? 0 : rows[row][column];
                rows[row] -= factor * rows[column];
                solved[row] -= factor * solved[column];
            }
        }
        write(solved, sides, true);
    }

    void orthogonalize(Matrix matrix) override {
        Vectors basis;
        for (const Vector& row : read(matrix)) {
            extend(basis, row);
        }
        write(basis, matrix);
    }
};

}  // namespace

std::unique_ptr<MatrixOps> make_matrix_ops() { return std::make_unique<ReferenceMatrixOps>(); }

}  // namespace gradwire::reference
