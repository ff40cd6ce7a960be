#pragma once

#include <cstddef>
#include <span>

#include "core/backend/optimizer_step.h"
#include "core/backend/precision.h"
#include "core/base/support/random.h"

namespace gradwire {

/// c[i] = alpha·op(a[i])·op(b[i]) + beta·c[i] for each row i of c. Matrices are row-major and dense.
struct Gemm {
    std::size_t m = 0;
    std::size_t n = 0;
    std::size_t k = 0;
    ConstBatch a;  ///< [m, k], or [k, m] if transposed.
    ConstBatch b;  ///< [k, n], or [n, k] if transposed.
    Batch c;       ///< [m, n]; not read if beta is 0.
    bool transpose_a = false;
    bool transpose_b = false;
    float alpha = 1;
    float beta = 0;
    Precision precision = Precision::float32;
    ConstBatch bias;  ///< [n]; optional. Each of the m lines starts as it, in place of beta·c.
    /// For bf16: room for a and b as a RoundedMatrix each. Without it, a GPU may keep more bits.
    Workspace workspace;
};

/// How senders turn gradients g into what they send, in one pass. All views are [senders, n]; any but the first
/// may be empty.
struct Update {
    ConstBatch gradient;
    ConstBatch weights;  ///< g += decay·weights
    float decay = 0;
    Batch velocity;  ///< m = momentum·m + g; p = g + momentum·m (Nesterov) or m. Without it, p = g.
    float momentum = 0;
    bool nesterov = false;
    Batch wanted;    ///< Receives p. It may be the gradient's own memory.
    Batch residual;  ///< e = gain·p + carry·e
    float carry = 1;
    float gain = 1;
};

/// A factor of length / (‖values‖₂ + epsilon), or its inverse.
struct Rescaling {
    float length = 1;
    float epsilon = 0;
    bool only_shrinks = false;
    bool is_inverse = false;

    [[nodiscard]] GRADWIRE_PORTABLE float factor(double squares) const {
        const double norm = portable::sqrt(squares) + epsilon;
        const auto wanted = static_cast<float>(is_inverse ? norm / length : length / norm);
        return only_shrinks && wanted > 1 ? 1 : wanted;
    }
};

/// One term of VectorOps::move_rows().
struct RowMove {
    RowMove(std::size_t from_row, std::size_t to_row, float factor = 1)
        : from(static_cast<std::uint32_t>(from_row)), to(static_cast<std::uint32_t>(to_row)), weight(factor) {}

    std::uint32_t from;
    std::uint32_t to;
    float weight;
};

/// Arithmetic on whole tensors. An output may be the same memory as an input of its shape, except in gemm().
class VectorOps {
public:
    virtual ~VectorOps() = default;

    virtual void fill(Batch values, float value) = 0;
    virtual void copy(ConstBatch from, Batch to) = 0;
    /// out = a·x + b·y
    virtual void combine(float a, ConstBatch x, float b, ConstBatch y, Batch out) = 0;
    virtual void add_rows(ConstBatch values, const Target& target) = 0;
    /// to[t] = Σ weight·from[f] over the moves from f to t, in order, or with `adds` to[t] += that. The moves lie on
    /// the host, and those to one row follow each other. If `to` is `from`, each row may move only to itself.
    virtual void move_rows(ConstBatch from, std::span<const RowMove> moves, Batch to, bool adds) = 0;
    /// sums[i][0] = Σ values[i]², in double precision.
    virtual void sum_squares(ConstBatch values, Rows<double> sums) = 0;
    /// `squares` are those of the rows, from sum_squares().
    virtual void rescale(ConstBatch values, Rows<const double> squares, const Rescaling& rule, Batch out) = 0;
    virtual void take_signs(ConstBatch values, Batch out) = 0;
    /// scales[i][0] *= the λ that brings λ·guesses[i] nearest to values[i]. It stays where the guess is 0.
    virtual void fit_scales(ConstBatch values, ConstBatch guesses, Batch scales) = 0;
    virtual void add_normal(Batch values, float deviation, const RandomStream& random) = 0;
    /// From 0 to `bound`.
    virtual void draw_uniform(Batch values, float bound, const RandomStream& random) = 0;
    virtual void gemm(const Gemm& product) = 0;
    /// Gram–Schmidt on the rows, of which there are at most `length`. A row that lies in the span of the earlier
    /// ones, such as a zero row, is replaced by a random direction.
    virtual void orthonormalize(Batch rows, const RandomStream& random) = 0;

    virtual void form_update(const Update& update) = 0;
    /// By as many workers as its views have rows.
    virtual void take_step(const OptimizerStep& step) = 0;
};

/// orthonormalize() takes a row for dependent when less than this share of its length is left.
constexpr double dependent_row_share = 1e-5;

}  // namespace gradwire
