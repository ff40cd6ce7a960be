#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

class Gradient final : public Local {
public:
    explicit Gradient(const Context& context)
        : run_(context.run), task_(*run_.workload.task), flow_(*context.wire.weights()) {
        if (const std::vector<Tensor>& statistics = run_.workload.facts.statistics; !statistics.empty()) {
            statistics_.emplace(run_.settings, run_.roster.workers(), total_length(statistics), run_.seed, run_.memory);
        }
    }

    void work(const Turn& turn, Group workers) const override {
        task_.gradients(turn.number, workers, flow_.received(), flow_.outbox().of_workers(workers));
    }

    void gather_statistics(std::size_t round) override {
        if (statistics_) {
            statistics_->average(round, task_.kept_statistics(), task_.mean_statistics());
        }
    }

    void report(Tally& tally) override {
        const TaskFacts& facts = run_.workload.facts;
        tally.load.compute = {facts.flops_per_round * static_cast<double>(tally.round), 0};
        if (statistics_) {
            statistics_->account(ceil_div(tally.round, rounds_between_evaluations(run_.settings, run_.workload.rounds)),
                                 tally.traffic, tally.load);
        }
        if (facts.epochs_per_round > 0) {
            tally.metrics["epoch"] = facts.epochs_per_round * static_cast<double>(tally.round);
        }
    }

private:
    const RoundContext& run_;
    const Task& task_;
    const VectorFlow& flow_;
    std::optional<StatisticsExchange> statistics_;
};

const RegisteredPart<Local> gradient{{.name = "gradient", .help = "The gradient of one batch."}, make_part<Gradient>};

}  // namespace
}  // namespace gradwire
