#pragma once

#include "core/models/embedding/model.h"
#include "core/models/embedding/triple_queries.h"

namespace gradwire {

/// Ranks each triple's tail and head among all entities, leaving out the other answers that any part of the data
/// knows. A tie counts against the model, and so does NaN. Table 0 holds the entities, and table 1 the relations.
class Ranking {
public:
    Ranking(const Triples& data, std::size_t dimension, const TripleQueries& queries, RunMemory& memory);

    /// "mrr" and "hits_at_10".
    Metrics score(Stretch examples, const ModelView& view, const StopFlag& stop);

private:
    struct Query {
        std::span<const Triple> known;  ///< Its answers, as tails, that the blocks have not yet passed.
        float answer_score = 0;
        std::size_t rank = 1;
    };

    std::vector<Query> ask(const List& examples, const ModelView& view);
    void pass_block(const List& entities, const ModelView& view, std::vector<Query>& queries);
    /// [queries, candidates]
    std::vector<float> scores_of(std::size_t queries, std::size_t candidates);

    Backend& backend_;
    const Triples& data_;
    const TripleQueries& former_;
    std::size_t block_;             ///< Entities scored at once.
    std::vector<Triple> forward_;   ///< Sorted.
    std::vector<Triple> backward_;  ///< Sorted, with heads and tails swapped.
    ListBuffer lists_;
    Batch relations_;
    Batch queries_;
    Batch candidates_;
    Batch scores_;
};

}  // namespace gradwire
