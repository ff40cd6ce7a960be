#pragma once

#include "core/backend/row_packets.h"

namespace gradwire {

/// Lists of row numbers, one after another.
struct Segments {
    std::size_t count = 0;
    Indices begins;   ///< [1, count + 1], into the members. Without it, each segment has one.
    Indices members;  ///< Without it, member j is row j.

    /// One segment for each of these rows.
    static Segments each_of(Indices rows) { return {rows.length, {}, rows}; }

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t begin(std::size_t segment) const {
        return begins ? begins.data[segment] : segment;
    }
    [[nodiscard]] GRADWIRE_PORTABLE std::size_t end(std::size_t segment) const { return begin(segment + 1); }
    [[nodiscard]] GRADWIRE_PORTABLE std::size_t member(std::size_t j) const { return members ? members.data[j] : j; }
};

/// Per segment: bias + Σ weights[j]·rows[member j], added in that order.
struct Summands {
    ConstBatch rows;
    Segments segments;
    ConstBatch weights;  ///< [1, members]; optional.
    ConstBatch bias;     ///< [1, length]; optional.
};

/// Where the records of each segment go. Any of them may be left out.
struct Unpacked {
    Rows<std::uint32_t> ids;  ///< [1, segments]: the first record's.
    Batch counts;             ///< [segments, 1]: summed.
    Batch values;             ///< [segments, length]: summed in order.
};

enum class RowRule : std::uint8_t { sgd, adagrad, adam };

/// An optimizer's step on some rows of a table. With g = gradient / count:
///
///     sgd      x −= rate·g
///     adagrad  v += g²;                                x −= rate·g / (√(v + inner) + outer)
///     adam     m += (1 − β₁)(g − m); v likewise of g²;  x −= rate·m / (root_factor·√v + outer)
struct RowStep {
    RowRule rule = RowRule::sgd;
    float rate = 0;
    float root_factor = 1;
    float inner_epsilon = 0;
    float outer_epsilon = 0;
    double beta1 = 0;
    double beta2 = 0;
    bool half_state = false;            ///< m and v are stored as float16, after the step has used them unrounded.
    bool scales_small_squares = false;  ///< See formulas::square_to_half().

    ConstBatch gradients;  ///< [n, length]
    ConstBatch counts;     ///< [n, 1]; optional.
    Indices rows;          ///< Distinct. Without them, gradient i is that of row i.

    Batch table;
    Rows<std::byte> mean;    ///< m, with the table's rows.
    Rows<std::byte> square;  ///< v
    /// [rows, 1]. If given, each row's own t rises by 1, rate is divided by 1 − β₁ᵗ and root_factor by √(1 − β₂ᵗ).
    Batch steps;
    /// [1, 2] += how many values of v float16 turned into 0, and how many into infinity.
    Rows<std::uint64_t> lost;
};

/// A complex row holds its real parts and then its imaginary parts.
enum class RowProduct : std::uint8_t { real, complex, conjugate_first };

/// Rows that lie in runs, worker by worker and within a worker type by type. Each type has its matrix.
struct TypedRows {
    Indices begins;  ///< [1, workers · types + 1]
    std::size_t types = 1;

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t runs() const { return begins.length - 1; }
};

/// Work on rows that are chosen by lists. The host makes the lists, so it knows every size.
class EmbeddingOps {
public:
    virtual ~EmbeddingOps() = default;

    virtual void sum_segments(const Summands& summands, Batch sums) = 0;
    /// to[rows[i]] = from[i], for distinct rows.
    virtual void scatter_rows(ConstBatch from, Indices rows, Batch to) = 0;

    /// Writes whole packets. An entry's record has its id, and the size and the sum of its segment, without weights
    /// or bias. overflows[0][0] += the finite values that float16 made infinite.
    virtual void pack_rows(Indices ids, const Summands& values, const RowPackets& packets,
                           Rows<std::uint64_t> overflows) = 0;
    /// The segments' members are entries.
    virtual void unpack_rows(const RowPackets& packets, const Segments& segments, const Unpacked& into) = 0;

    virtual void step_rows(const RowStep& step) = 0;

    /// out = a∘b, or out += a∘b.
    virtual void multiply_rows(RowProduct product, ConstBatch a, ConstBatch b, Batch out, bool adds) = 0;
    /// Each query has an equal run of the candidates: scores[0][c] = ⟨its query, candidates[c]⟩.
    virtual void dot_rows(ConstBatch queries, ConstBatch candidates, Batch scores) = 0;
    virtual void dot_rows_backward(ConstBatch queries, ConstBatch candidates, ConstBatch slopes, Batch query_gradients,
                                   Batch candidate_gradients) = 0;

    /// out[i] = in[i]·W, or in[i]·Wᵀ, with the W of its type from `matrices`, which is [1, types · size of W].
    /// The rows of `in` and `out` must have no gaps between them, here and below.
    virtual void multiply_typed(const TypedRows& typed, ConstBatch in, ConstBatch matrices, bool transposed,
                                Batch out) = 0;
    /// `gradients` is [workers, types · size of W], and receives inᵀ·slopes of each run.
    virtual void multiply_typed_backward(const TypedRows& typed, ConstBatch in, ConstBatch slopes, Batch gradients) = 0;
};

}  // namespace gradwire
