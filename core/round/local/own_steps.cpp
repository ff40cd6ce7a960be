#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

/// Of a fragment that is due a worker sends x − w, and when the new x has arrived, w = mix·w + (1 − mix)·x.
class OwnSteps final : public OwnWeights {
public:
    explicit OwnSteps(const Context& context)
        : OwnWeights(context), mix_(run_.settings.has("method.mix") ? run_.settings.single("method.mix") : 0) {
        for (std::size_t offset = 0; const VectorFlow* flow : wire_.vectors()) {
            fragments_.push_back({flow, own_.columns(offset, flow->aggregate().length)});
            offset += flow->aggregate().length;
        }
    }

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

    float mix_;
    std::vector<Fragment> fragments_;
};

const RegisteredPart<Local> own_steps{
    {.name = "own-steps",
     .help = "Each worker steps its own weights w with its own optimizer, and sends x − w.",
     .check = check_decay,
     .family = &optimizers,
     .absorbs = {"weight-decay"},
     .alters_training = true},
    make_part<OwnSteps>};

}  // namespace
}  // namespace gradwire
