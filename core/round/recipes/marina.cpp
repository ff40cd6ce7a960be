#include <cmath>

#include "core/round/local/local_work.h"
#include "core/round/theory.h"

namespace gradwire {
namespace {

/// In a round that travels whole a worker sends ∇f(x), and else ∇f(x) − ∇f(previous x) on one batch.
class GradientChange final : public Gradient {
public:
    explicit GradientChange(const Context& context)
        : Gradient(context),
          flow_(*wire_.weights()),
          decay_(decays_after_clipping(run_.settings) ? 0 : coupled_decay(run_.settings)),
          guard_(run_.settings, run_.workload.facts.weights, run_.memory, 0),
          previous_(run_.memory.state("marina.previous", 1, run_.weights.length)),
          present_(run_.memory.scratch(1, previous_.length)),
          earlier_(run_.memory.scratch(run_.memory.slot_count(run_.roster.workers()), previous_.length)) {}

    void work_together(const Turn& /*turn*/) override { run_.backend.vectors().copy(run_.weights, present_); }

    void work(const Turn& turn, Group workers) const override {
        const Batch sent = flow_.outbox().of_workers(workers);
        Gradient::work(turn, workers);
        add_decay(1, run_.weights, sent);
        if (!flow_.link().is_whole()) {
            const Batch earlier = workers.borrow(earlier_);
            if (!task_.gradients_again(turn.number, workers, previous_, earlier, {sent, 1})) {
                run_.backend.vectors().combine(1, sent, -1, earlier, sent);
            }
            add_decay(-1, previous_, sent);
        }
    }

    void finish(const Turn& /*turn*/) override { run_.backend.vectors().copy(present_, previous_); }

    void report(Tally& tally) override {
        Gradient::report(tally);
        const std::size_t whole =
            std::min(tally.round, flow_.link().early_rounds()) + flow_.link().tossed_whole(tally.round);
        tally.load.compute.flops += run_.workload.facts.flops_per_round * static_cast<double>(tally.round - whole);
        tally.load.further_gradients += static_cast<double>(tally.round - whole);
    }

private:
    void add_decay(float sign, ConstBatch weights, Batch gradients) const {
        const ConstBatch x = weights.repeated(gradients.count);
        if (guard_.couple(run_.backend.vectors(), sign * decay_, x, gradients) != 0) {
            run_.backend.vectors().combine(1, gradients, sign * decay_, x, gradients);
        }
    }

    const VectorFlow& flow_;
    float decay_;
    StepGuard guard_;
    Batch previous_;
    Batch present_;
    Batch earlier_;  // [slots, weights]
};

/// The optimizer takes the mean of a whole round as it is, and adds that of any other to what it took last.
class RunningEstimate final : public Stage {
public:
    explicit RunningEstimate(const Context& context)
        : chance_(context.settings.has("method.probability") ? context.settings.real("method.probability") : 0),
          estimate_(context.memory.state("marina.estimate", 1, context.length)) {}

    [[nodiscard]] Traits traits() const override { return {}; }
    [[nodiscard]] double chance_of_whole(double share) const override { return chance_ > 0 ? chance_ : share; }
    [[nodiscard]] ConstBatch steer(const Step& step, ConstBatch aggregate) const override {
        step.backend.vectors().add_rows(aggregate, step.is_whole ? Target::sum(estimate_) : Target::add(estimate_, 1));
        return estimate_;
    }

private:
    double chance_;
    Batch estimate_;
};

const RegisteredPart<Local> gradient_change{
    {.name = "gradient-change",
     .help =
         "The gradient of one batch, less that of the same batch at the last weights unless the round travels whole.",
     .key = "method.name",
     .absorbs = {"weight-decay"},
     .needs_model = true,
     .alters_training = true},
    make_part<GradientChange>};

const RegisteredPart<Stage> running_estimate{
    {.name = "running-estimate",
     .help = "A shared coin sends some rounds whole. The others' means add to the last estimate.",
     .needs = {{Asset::single_updates, "MARINA's whole rounds travel unmasked"}}},
    make_part<RunningEstimate>};

const bool marina = add_method(
    named_methods,
    {.name = "marina",
     .help = "Compresses how the gradient has changed, and now and then sends it whole.",
     .source = "Gorbunov et al. 2021",
     .options = {Option::real("probability", {}, Range::above(0, 1),
                              "p, the chance of a whole round; by default the other rounds' share of its bytes.")},
     .presets = {{"compression.unbiased", {true}}, {"compression.shared_seed", {false}}},
     .without = {"compression.error_feedback", "optimizer.momentum_at"},
     .parts = {"gradient-change", "running-estimate"}});

/// Its Theorem 2.2.
const bool marina_step = add_proven_step("marina", [](const Premises& p) {
    const double chance = p.chance_of_whole;
    const double noise = std::sqrt(2 * (1 - chance) * p.unbiased_variance() / (chance * p.workers));
    return std::min(1 / (p.curvature.typical * (1 + noise)), chance / (2 * p.curvature.convexity));
});

}  // namespace
}  // namespace gradwire
