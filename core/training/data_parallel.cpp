#include "core/training/pipeline.h"
#include "core/training/rounds.h"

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
                    context.memory, context.courier) {}

    [[nodiscard]] Batch weights() const override { return pipeline_.weights(); }
    [[nodiscard]] const std::vector<std::string>& notes() const override { return pipeline_.notes(); }

    void train(std::size_t round, bool measured, PhaseSeconds& timed) override {
        pipeline_.train(round, measured,
                        [&](Group workers, Batch gradients) { task_.gradients(round, workers, weights(), gradients); });
        pipeline_.exchange().clock().collect(timed);
    }

    Metrics metrics(std::size_t round, const PhaseSeconds& timed) override {
        Metrics metrics = pipeline_.metrics(round, facts_.flops_per_round, timed);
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
};

}  // namespace

std::unique_ptr<Rounds> make_data_parallel_rounds(const RoundsContext& context) {
    return std::make_unique<DataParallel>(context);
}

}  // namespace gradwire
