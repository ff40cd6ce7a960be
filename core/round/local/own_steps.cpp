#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

/// A worker keeps its own weights w and its optimizer's state for the whole run. Of a fragment that is due it sends
/// x − w, and when the new x has arrived, w = mix·w + (1 − mix)·x.
class OwnSteps final : public Gradient {
public:
    explicit OwnSteps(const Context& context)
        : Gradient(context),
          mix_(run_.settings.has("method.mix") ? run_.settings.single("method.mix") : 0),
          coupled_decay_(coupled_decay(run_.settings)),
          plain_decay_(final_decay(run_.settings)),
          own_(state("weights")),
          gradients_(run_.memory.scratch(run_.backend.slot_count(own_.count), own_.length)),
          guard_(run_.settings, run_.workload.facts.weights, run_.memory, gradients_.count),
          optimizer_(make_optimizer({run_.settings, [&](const std::string& name) { return state(name); },
                                     run_.workload.facts.weights, &run_.memory, gradients_.count})),
          counts_(own_.count) {
        for (std::size_t offset = 0; const VectorFlow* flow : wire_.vectors()) {
            fragments_.push_back({flow, own_.columns(offset, flow->aggregate().length)});
            offset += flow->aggregate().length;
        }
    }

    void choose(Turn& turn) override { std::ranges::fill(counts_, turn.number); }

    void work_together(const Turn& turn) override {
        for_each_worker(turn, [&](Group workers) {
            run_.clock.time(&PhaseSeconds::compute, workers.slot, own_.count, [&] { take_step(turn, workers); });
        });
    }

    void work(const Turn& turn, Group workers) const override {
        for (const auto& [flow, own] : std::span(fragments_).subspan(turn.due.first, turn.due.count)) {
            run_.backend.vectors().combine(1, flow->received().repeated(workers.count), -1, workers.own(own),
                                           flow->outbox().of_workers(workers));
        }
    }

    void finish(const Turn& turn) override {
        const Group landing = run_.rhythm.landing(turn.number);
        for (const Fragment& fragment : std::span(fragments_).subspan(landing.first, landing.count)) {
            for_each_worker(turn, [&](Group workers) {
                const ConstBatch x = fragment.flow->received().repeated(workers.count);
                const Batch w = workers.own(fragment.own);
                mix_ == 0 ? run_.backend.vectors().copy(x, w) : run_.backend.vectors().combine(mix_, w, 1 - mix_, x, w);
            });
        }
    }

private:
    struct Fragment {
        const VectorFlow* flow;
        Batch own;
    };

    [[nodiscard]] Batch state(const std::string& name) const {
        return run_.memory.state("worker." + name, run_.roster.workers(), run_.weights.length, Holding::by_sender);
    }

    void for_each_worker(const Turn& turn, FunctionRef<void(Group)> work) const {
        run_.courier.for_each_own(run_.backend, turn.members, run_.roster.per_machine(), work);
    }

    void take_step(const Turn& turn, Group workers) const {
        VectorOps& vectors = run_.backend.vectors();
        OwnStep step{workers,
                     workers.first,
                     workers.borrow(gradients_),
                     workers.own(own_),
                     turn.rate,
                     coupled_decay_,
                     plain_decay_,
                     std::span(counts_).first(workers.count)};
        if (turn.number == 1) {
            vectors.copy(run_.weights.repeated(workers.count), step.weights);
        }
        task_.gradients(turn.number, workers, step.weights, step.gradients);
        guard_.apply(vectors, *optimizer_, step);
        optimizer_->step_own(vectors, step);
    }

    float mix_;
    float coupled_decay_;
    float plain_decay_;
    Batch own_;        // [workers, weights]
    Batch gradients_;  // [slots, weights]
    StepGuard guard_;
    std::unique_ptr<Optimizer> optimizer_;
    std::vector<std::size_t> counts_;
    std::vector<Fragment> fragments_;
};

const RegisteredPart<Local> own_steps{
    {.name = "own-steps",
     .help = "Each worker steps its own weights w with its own optimizer, and sends x − w.",
     .check = check_decay,
     .family = &optimizers,
     .absorbs = "weight-decay",
     .alters_training = true},
    make_part<OwnSteps>};

}  // namespace
}  // namespace gradwire
