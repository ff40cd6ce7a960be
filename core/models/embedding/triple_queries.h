#pragma once

#include "core/backend/embedding_ops.h"

namespace gradwire {

/// DistMult and ComplEx score a triple as ⟨h∘r, t⟩ = ⟨r̄∘t, h⟩, taken over real vectors. So each triple makes two
/// queries, for its tail and then for its head, and a score is a query's product with a candidate.
///
/// The `ends` are the queries' true answers, in the same order.
class TripleQueries {
public:
    TripleQueries(EmbeddingOps& ops, bool is_complex)
        : ops_(ops),
          plain_(is_complex ? RowProduct::complex : RowProduct::real),
          conjugated_(is_complex ? RowProduct::conjugate_first : RowProduct::real) {}

    void form(Batch ends, ConstBatch relations, Batch queries) const {
        ops_.multiply_rows(plain_, relations, heads(ends), tails(queries), false);
        ops_.multiply_rows(conjugated_, relations, tails(ends), heads(queries), false);
    }

    /// Adds to `end_gradients`, and sets `relation_gradients`.
    void backward(Batch ends, ConstBatch relations, Batch query_gradients, Batch end_gradients,
                  Batch relation_gradients) const {
        ops_.multiply_rows(conjugated_, relations, tails(query_gradients), heads(end_gradients), true);
        ops_.multiply_rows(plain_, relations, heads(query_gradients), tails(end_gradients), true);
        ops_.multiply_rows(conjugated_, heads(ends), tails(query_gradients), relation_gradients, false);
        ops_.multiply_rows(conjugated_, heads(query_gradients), tails(ends), relation_gradients, true);
    }

private:
    static Batch tails(Batch pairs) { return pairs.every(2); }
    static Batch heads(Batch pairs) { return pairs.rows(1, pairs.count).every(2); }

    EmbeddingOps& ops_;
    RowProduct plain_;
    RowProduct conjugated_;
};

}  // namespace gradwire
