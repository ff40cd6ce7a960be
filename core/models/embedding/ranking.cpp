#include "core/models/embedding/ranking.h"

namespace gradwire {
namespace {

constexpr std::size_t triples_at_once = 128;
constexpr std::size_t queries_at_once = 2 * triples_at_once;

std::span<const Triple> answers_to(const std::vector<Triple>& sorted, std::uint32_t given, std::uint32_t relation) {
    return {std::ranges::lower_bound(sorted, Triple{given, relation, 0}),
            std::ranges::lower_bound(sorted, Triple{given, relation + 1, 0})};
}

}  // namespace

Ranking::Ranking(const Triples& data, std::size_t dimension, const TripleQueries& queries, RunMemory& memory)
    : backend_(memory.backend()),
      data_(data),
      former_(queries),
      block_(std::clamp<std::size_t>(data.entities, queries_at_once, 2048)),
      lists_(memory, block_ + triples_at_once),
      relations_(memory.joined(triples_at_once, dimension)),
      queries_(memory.joined(queries_at_once, dimension)),
      candidates_(memory.joined(block_, dimension)),
      scores_(memory.scratch(1, queries_at_once * block_)) {}

std::vector<float> Ranking::scores_of(std::size_t queries, std::size_t candidates) {
    const Batch scores = scores_.columns(0, queries * candidates);
    backend_.vectors().gemm({.m = queries,
                             .n = candidates,
                             .k = queries_.length,
                             .a = queries_.flat(),
                             .b = candidates_.flat(),
                             .c = scores,
                             .transpose_b = true});
    return backend_.download(scores);
}

std::vector<Ranking::Query> Ranking::ask(const List& examples, const ModelView& view) {
    std::vector<Query> queries;
    List ends;
    List relations;
    for (const std::uint32_t example : examples) {
        const Triple& triple = data_.triples[example];
        ends.insert(ends.end(), {triple.tail, triple.head});
        relations.push_back(triple.relation);
        queries.push_back({answers_to(forward_, triple.head, triple.relation)});
        queries.push_back({answers_to(backward_, triple.tail, triple.relation)});
    }
    const Indices end_rows = lists_.add(ends);
    view.read(1, lists_.send(relations), relations_);
    view.read(0, end_rows, candidates_);
    former_.form(candidates_.rows(0, ends.size()), relations_.rows(0, relations.size()), queries_.rows(0, ends.size()));
    // By the same product as its rivals' scores, so that equal rows tie.
    const std::vector<float> scores = scores_of(queries.size(), ends.size());
    for (std::size_t query = 0; query < queries.size(); ++query) {
        queries[query].answer_score = scores[(query * ends.size()) + query];
    }
    return queries;
}

void Ranking::pass_block(const List& entities, const ModelView& view, std::vector<Query>& queries) {
    view.read(0, lists_.send(entities), candidates_);
    const std::vector<float> all = scores_of(queries.size(), entities.size());
    std::span<const float> rest(all);
    for (Query& query : queries) {
        const std::span<const float> scores = rest.first(entities.size());
        rest = rest.subspan(entities.size());
        const auto is_ahead = [limit = query.answer_score](float score) { return !(score < limit); };
        query.rank += static_cast<std::size_t>(std::ranges::count_if(scores, is_ahead));
        for (; !query.known.empty() && query.known.front().tail <= entities.back();
             query.known = query.known.subspan(1)) {
            query.rank -= is_ahead(scores[query.known.front().tail - entities.front()]) ? 1 : 0;
        }
    }
}

Metrics Ranking::score(Stretch examples, const ModelView& view, const StopFlag& stop) {
    if (forward_.empty()) {
        forward_ = backward_ = data_.triples;
        std::ranges::for_each(backward_, [](Triple& triple) { std::swap(triple.head, triple.tail); });
        for (std::vector<Triple>* known : {&forward_, &backward_}) {
            std::ranges::sort(*known);
            known->erase(std::unique(known->begin(), known->end()), known->end());
        }
    }
    double reciprocals = 0;
    double hits = 0;
    for (std::size_t offset = 0; offset < examples.count && !stop; offset += triples_at_once) {
        std::vector<Query> queries = ask(examples.part(offset, triples_at_once), view);
        for (std::size_t first = 0; first < data_.entities && !stop; first += block_) {
            pass_block(Stretch{0, data_.entities}.part(first, block_), view, queries);
        }
        for (const Query& query : queries) {
            reciprocals += 1 / static_cast<double>(query.rank);
            hits += query.rank <= 10 ? 1 : 0;
        }
    }
    const auto count = static_cast<double>(2 * examples.count);
    return {{"mrr", reciprocals / count}, {"hits_at_10", hits / count}};
}

}  // namespace gradwire
