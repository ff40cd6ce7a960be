#include "core/round/theory.h"

namespace gradwire {
namespace {

/// It sends d = C(g − hᵢ); hᵢ += αd. The aggregate is h + the mean of d; h += α·that mean.
class Shift final : public Stage {
public:
    explicit Shift(const Context& context)
        : alpha_(context.settings.has("method.alpha") ? context.settings.single("method.alpha") : 0),
          shifts_(context.state("shift")),
          mean_shift_(context.memory.state("mean_shift", 1, context.length)),
          differences_(context.scratch()) {}

    [[nodiscard]] Traits traits() const override { return {.decodes = true}; }
    [[nodiscard]] ConstBatch offer(const Sending& sending, ConstBatch values) const override {
        sending.step.backend.vectors().combine(1, values, -1, sending.own(shifts_), sending.borrow(differences_));
        return sending.borrow(differences_);
    }
    void settle(const Sending& sending, const Packets& packets) const override {
        sending.add_decoded(packets, alpha_on(sending.channel), shifts_);
    }
    void restore(VectorOps& vectors, const Channel& channel, Batch mean) const override {
        const Batch h = channel.part(mean_shift_);
        const Batch aggregate = channel.part(differences_.row(0));
        vectors.combine(1, h, 1, mean, aggregate);
        vectors.combine(1, h, alpha_on(channel), mean, h);
        vectors.copy(aggregate, mean);
    }

private:
    [[nodiscard]] float alpha_on(const Channel& channel) const {
        return alpha_ > 0 ? alpha_ : static_cast<float>(1 / (1 + channel.traits.variance));
    }

    float alpha_;
    Batch shifts_;
    Batch mean_shift_;
    Batch differences_;
};

const RegisteredPart<Stage> shift{
    {.name = "shift",
     .help = "Sends the difference from a shift that learns the sender's gradient at the optimum.",
     .needs = {{Asset::exact_mean, "DIANA needs every worker to know the exact mean of the shifts"},
               {Asset::single_updates, "each of DIANA's workers decodes its own packets"},
               {Asset::same_senders, "DIANA's mean shift must follow every worker"}}},
    make_part<Shift>};

const bool diana =
    add_method(named_methods,
               {.name = "diana",
                .help = "Compresses differences, so that an unbiased compressor's noise dies away.",
                .source = "Mishchenko et al. 2019",
                .options = {Option::real("alpha", {}, Range::above(0, 1),
                                         "The shifts' step; by default 1/(1 + ω), for a compressor of variance ω.")},
                // With shared coordinates the workers' noise would not average out.
                .presets = {{"compression.unbiased", {true}}, {"compression.shared_seed", {false}}},
                .without = {"compression.error_feedback"},
                .parts = {"shift"}});

/// Gorbunov, Hanzely and Richtárik 2020.
const bool diana_step = add_proven_step("diana", [](const Premises& p) {
    p.settings.refuse_if(
        p.settings.has("method.alpha") && p.settings.real("method.alpha") * (1 + p.variance) > 1 + 1e-6, "method.alpha",
        "but the proven step needs at most 1/(1 + ω). Leave it out.");
    return 1 / (p.curvature.largest * (1 + (6 * p.unbiased_variance() / p.workers)));
});

}  // namespace
}  // namespace gradwire
