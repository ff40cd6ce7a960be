#include "core/round/parts.h"
#include "core/round/tables/tables.h"

namespace gradwire {
namespace {

class Lookups final : public Local {
public:
    explicit Lookups(const Context& context)
        : run_(context.run),
          model_(*run_.workload.model),
          tables_(*context.wire.tables()),
          dense_(context.wire.weights()),
          per_round_(run_.roster.workers() * batch_size_of(run_.settings, model_.data())) {}

    void choose(Turn& turn) override {
        turn.update += model_.earlier.rounds;
        const List examples = examples_from(model_.earlier.examples + ((turn.number - 1) * per_round_));
        tables_.ledger().compute(model_.choose(examples, turn.update, run_.courier.own(run_.roster.workers())));
    }
    void work_together(const Turn& /*turn*/) override {
        model_.learn(tables_.dense_weights(), dense_ == nullptr ? Batch{} : dense_->outbox().all());
    }

private:
    /// All workers go through one order, which is new in each epoch. So only workers × batch size decides on a batch.
    [[nodiscard]] List examples_from(std::size_t drawn) const {
        const std::size_t train = model_.data().parts.train;
        List examples;
        while (examples.size() < per_round_) {
            const Permutation order(train, RandomStream{run_.seed, Purpose::batches, position(drawn / train)}.digest());
            for (std::size_t place = drawn % train; place < train && examples.size() < per_round_; ++place, ++drawn) {
                examples.push_back(order[place]);
            }
        }
        return examples;
    }

    const RoundContext& run_;
    EmbeddingModel& model_;
    Tables& tables_;
    const VectorFlow* dense_;
    std::size_t per_round_;
};

const RegisteredPart<Local> lookups{
    {.name = "lookups", .help = "The gradients of the rows that a batch touches, and of any dense weights."},
    make_part<Lookups>};

}  // namespace
}  // namespace gradwire
