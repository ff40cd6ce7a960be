#include "core/models/embedding/ranking.h"

namespace gradwire {
namespace {

/// Each of a triple's two queries has its true answer and then some random entities as candidates. The loss is the
/// cross-entropy of their softmax.
class LinkPrediction final : public EmbeddingModel {
public:
    LinkPrediction(const TaskContext& context, bool is_complex)
        : backend_(context.memory.backend()),
          seed_(context.seed),
          data_(context.inputs.triples(context.settings)),
          dimension_(context.settings.count("model.dimension")),
          candidates_(context.settings.count("model.negatives") + 1),
          per_round_(context.settings.count("training.workers") * batch_size_of(context.settings, data_)),
          regularization_(context.settings.single("model.regularization")),
          former_(backend_.embeddings(), is_complex),
          lookups_{make_lookup({"entity", data_.entities, dimension_, 2 * per_round_ * candidates_}, context),
                   make_lookup({"relation", data_.relations, dimension_, per_round_}, context)},
          queries_(context.memory.joined(2 * per_round_, dimension_)),
          query_gradients_(context.memory.joined(2 * per_round_, dimension_)),
          scores_(context.memory.scratch(1, 2 * per_round_ * candidates_)),
          slopes_(context.memory.scratch(1, scores_.length)),
          answers_(context.memory.scratch<std::int32_t>(1, 2 * per_round_)),
          totals_(context.memory.state<double>("train_totals", 1, 2, Holding::tally)),
          ranking_(data_, dimension_, former_, context.memory) {
        context.settings.refuse_if(is_complex && dimension_ % 2 != 0, "model.dimension",
                                   "but must be even: half of the numbers are imaginary parts.");
    }

    [[nodiscard]] const Examples& data() const override { return data_; }
    [[nodiscard]] std::span<const Lookup> lookups() const override { return lookups_; }

    double choose(const List& examples, std::size_t round, Group own) override {
        own_ = own;
        List& entities = lookups_[0].touches.rows;
        List& relations = lookups_[1].touches.rows;
        entities.resize(round_up(scores_.length, 4));
        const RandomStream random{seed_, Purpose::negatives, position(round)};
        for (std::size_t block = 0; block < entities.size() / 4; ++block) {
            std::ranges::transform(random.block(position(block)), &entities[4 * block],
                                   [&](std::uint32_t bits) { return position((bits * data_.entities) >> 32U); });
        }
        entities.resize(scores_.length);
        relations.clear();
        for (const std::uint32_t example : examples) {
            const Triple& triple = data_.triples[example];
            entities[2 * relations.size() * candidates_] = triple.tail;
            entities[((2 * relations.size()) + 1) * candidates_] = triple.head;
            relations.push_back(triple.relation);
        }
        return static_cast<double>(queries_.count * dimension_ * ((5 * candidates_) + 12));
    }

    void learn(std::span<const ConstBatch> /*weights*/, Batch /*weight_gradients*/) override {
        const TouchedRows entities = lookups_[0].of(own_);
        const TouchedRows relations = lookups_[1].of(own_);
        const Batch queries = queries_.rows(0, 2 * relations.rows.count);
        const Batch query_gradients = query_gradients_.rows(0, queries.count);
        const Batch scores = scores_.columns(0, entities.rows.count);
        const Batch slopes = slopes_.columns(0, scores.length);
        const Batch ends = entities.rows.every(candidates_);
        former_.form(ends, relations.rows, queries);
        backend_.embeddings().dot_rows(queries, entities.rows, scores);
        backend_.tasks().cross_entropy(scores, answers_.columns(0, queries.count), queries_.count, slopes, totals_, {});
        backend_.embeddings().dot_rows_backward(queries, entities.rows, slopes, query_gradients, entities.gradients);
        former_.backward(ends, relations.rows, query_gradients, entities.gradients.every(candidates_),
                         relations.gradients);
        for (const TouchedRows& touched : {entities, relations}) {
            regularize(backend_, touched, regularization_ / static_cast<float>(per_round_));
        }
    }

    double take_loss() override { return take_total(backend_, totals_) / static_cast<double>(queries_.count); }

    Metrics score(Stretch examples, const ModelView& view, const StopFlag& stop) override {
        return ranking_.score(examples, view, stop);
    }

private:
    Backend& backend_;
    std::uint64_t seed_;
    const Triples& data_;
    std::size_t dimension_;
    std::size_t candidates_;
    std::size_t per_round_;
    float regularization_;
    TripleQueries former_;
    std::array<Lookup, 2> lookups_;
    Group own_;
    Batch queries_;
    Batch query_gradients_;
    Batch scores_;  ///< [1, queries · candidates]
    Batch slopes_;
    Rows<std::int32_t> answers_;  ///< All 0: the first candidate.
    Rows<double> totals_;
    Ranking ranking_;
};

Method link_method(const std::string& name, const std::string& help, const std::string& source) {
    return embedding_model(
        {.name = name,
         .help = help,
         .source = source,
         .options = {Option::integer("negatives", 16, Range::between(1, 65536),
                                     "Random entities that rival a triple's tail, and as many its head."),
                     regularization_option(0)},
         .without = {"data.label"}},
        128, 0.1, "wordnet");
}

template <bool IsComplex>
std::unique_ptr<EmbeddingModel> make_link_prediction(const TaskContext& context) {
    return std::make_unique<LinkPrediction>(context, IsComplex);
}

const RegisteredEmbeddingModel distmult{
    link_method("distmult", "Predicts links by the score Σ h·r·t, from an entity table and a relation table.",
                "Yang et al. 2015"),
    make_link_prediction<false>};

const RegisteredEmbeddingModel complex{
    link_method("complex", "The same with complex numbers, Re Σ h·r·conj(t), so that a relation can have a direction.",
                "Trouillon et al. 2016"),
    make_link_prediction<true>};

}  // namespace
}  // namespace gradwire
