#include "core/methods/stages/error_feedback.h"

namespace gradwire {
namespace {

const RegisteredPart<Stage> error_feedback{
    {.name = "error-feedback",
     .help = "Adds what earlier packets have lost.",
     .key = "compression.error_feedback",
     .picked = [](const Settings& s) { return s.is("compression.error_feedback", "vanilla"); }},
    make_part<ErrorFeedback>};

/// It sends C(p − h); h += C(p − h). The aggregate is the mean of the h.
class Ef21 final : public Stage {
public:
    explicit Ef21(const Context& context)
        : estimates_(context.state("estimate")),
          differences_(context.scratch()),
          mean_(context.holding == Holding::by_sender ? context.memory.state("mean_estimate", 1, context.length)
                                                      : Batch{}) {}

    [[nodiscard]] Traits traits() const override { return {.decodes = true, .estimates = estimates_}; }
    [[nodiscard]] ConstBatch offer(const Sending& sending, ConstBatch values) const override {
        sending.step.backend.vectors().combine(1, values, -1, sending.own(estimates_), sending.borrow(differences_));
        return sending.borrow(differences_);
    }
    void settle(const Sending& sending, const Packets& packets) const override {
        sending.add_decoded(packets, 1, estimates_);
    }
    void restore(VectorOps& vectors, const Channel& channel, Batch mean) const override {
        vectors.add_rows(mean, Target::add(channel.part(mean_), 1));
        vectors.copy(channel.part(mean_), mean);
    }

private:
    Batch estimates_;
    Batch differences_;
    Batch mean_;
};

const RegisteredPart<Stage> ef21{
    {.name = "ef21",
     .help = "Sends the difference from an estimate, which the receiver follows.",
     .key = "compression.error_feedback",
     .picked = [](const Settings& s) { return s.is("compression.error_feedback", "ef21"); },
     .needs = {{Asset::exact_mean, "EF21 needs every worker to know the exact mean of the estimates"}}},
    make_part<Ef21>};

}  // namespace
}  // namespace gradwire
