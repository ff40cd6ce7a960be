#include "core/round/exchange/statistics_exchange.h"
#include "core/round/pipeline.h"
#include "core/round/rounds.h"
#include "core/round/training.h"

namespace gradwire {
namespace {

/// The pipeline, with the task's gradients as its local work.
class DataParallel final : public Rounds {
public:
    explicit DataParallel(const RoundsContext& context)
        : task_(context.task),
          facts_(context.facts),
          pipeline_(context.settings,
                    {facts_.weights, facts_.share_sizes.size(), context.rounds, GradientSource::computed}, context.seed,
                    context.memory, context.courier),
          evaluate_every_(rounds_between_evaluations(context.settings, context.rounds)) {
        if (!facts_.statistics.empty()) {
            statistics_.emplace(context.settings, facts_.share_sizes.size(), total_length(facts_.statistics),
                                context.seed, context.memory);
        }
    }

    [[nodiscard]] Batch weights() const override { return pipeline_.weights(); }
    [[nodiscard]] const std::vector<std::string>& notes() const override { return pipeline_.notes(); }

    void train(std::size_t round, bool measured, PhaseSeconds& timed) override {
        pipeline_.train(round, measured,
                        [&](Group workers, Batch gradients) { task_.gradients(round, workers, weights(), gradients); });
        pipeline_.exchange().clock().collect(timed);
    }

    void gather_statistics(std::size_t round) override {
        if (statistics_) {
            statistics_->average(round, task_.kept_statistics(), task_.mean_statistics());
        }
    }

    Metrics metrics(std::size_t round, const PhaseSeconds& timed) override {
        Metrics metrics = pipeline_.metrics(round, facts_.flops_per_round, timed, [&](Traffic& traffic, Load& load) {
            if (statistics_) {
                statistics_->account(ceil_div(round, evaluate_every_), traffic, load);
            }
        });
        if (facts_.epochs_per_round > 0) {
            metrics["epoch"] = facts_.epochs_per_round * static_cast<double>(round);
        }
        return metrics;
    }

    void inspect(Inspection& inspection) override { pipeline_.exchange().inspect(inspection); }

private:
    const Task& task_;
    const TaskFacts& facts_;
    Pipeline pipeline_;
    std::size_t evaluate_every_;
    std::optional<StatisticsExchange> statistics_;
};

}  // namespace

std::unique_ptr<Rounds> make_data_parallel_rounds(const RoundsContext& context) {
    return std::make_unique<DataParallel>(context);
}

}  // namespace gradwire
