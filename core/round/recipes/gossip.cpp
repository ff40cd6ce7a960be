#include "core/round/local/local_work.h"
#include "core/round/theory.h"

namespace gradwire {
namespace {

/// wᵢ = uᵢ + Σⱼ Wᵢⱼ·C(uⱼ) − C(uᵢ). Without compression that is Σⱼ Wᵢⱼuⱼ, and with any it keeps the mean.
class Averaging final : public Gossiping {
public:
    explicit Averaging(const Context& context) : Gossiping(context, false) {}

private:
    void speak(Group workers, Batch sent) const override { run_.backend.vectors().copy(workers.own(own_), sent); }
    void listen(Group workers) const override { flow_.add_mix(workers, workers.own(own_)); }
};

const RegisteredPart<Local> gossip_steps{
    Gossiping::part("gossip-steps", "Each worker steps its own weights, sends them, and averages with those it hears."),
    make_part<Averaging>};

const bool gossip = add_method(
    named_methods,
    Gossiping::method({.name = "gossip",
                       .help = "No server: after each step, workers average their weights with their neighbours'.",
                       .source = "Lian et al. 2017",
                       .known_as = {{"d-psgd", ""}, {"dpsgd", ""}, {"dsgd", ""}}},
                      "gossip-steps"));

/// Each worker's step is then a contraction, and W lengthens nothing (Chen and Sayed 2013). It ends near the optimum.
const bool gossip_step = add_proven_step("gossip", [](const Premises& p) {
    p.require_lossless();
    return 1 / p.curvature.largest;
});

}  // namespace
}  // namespace gradwire
