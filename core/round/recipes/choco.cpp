#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

/// wᵢ = uᵢ + γsᵢ; it sends q = C(wᵢ − ŵᵢ); ŵᵢ += q. In place of its neighbours' copies a worker keeps only
/// sᵢ = Σⱼ Wᵢⱼ(ŵⱼ − ŵᵢ).
class PublicCopies final : public Gossiping {
public:
    explicit PublicCopies(const Context& context)
        : Gossiping(context, true),
          gamma_(run_.settings.has("method.gamma") ? run_.settings.single("method.gamma")
                                                   : static_cast<float>(flow_.link().share_of_bytes())),
          copies_(state("public")),
          pulls_(state("pull")) {}

    void work_together(const Turn& turn) override {
        if (turn.number == 1) {
            run_.backend.vectors().copy(run_.weights.repeated(copies_.count), copies_);
        }
    }

private:
    void speak(Group workers, Batch sent) const override {
        const Batch w = workers.own(own_);
        run_.backend.vectors().combine(1, w, gamma_, workers.own(pulls_), w);
        run_.backend.vectors().combine(1, w, -1, workers.own(copies_), sent);
    }
    void listen(Group workers) const override {
        flow_.add_own(workers, 1, workers.own(copies_));
        flow_.add_mix(workers, workers.own(pulls_));
    }

    float gamma_;
    Batch copies_;
    Batch pulls_;
};

const RegisteredPart<Local> choco_steps{
    Gossiping::part("choco-steps",
                    "Each worker steps its own weights, moves towards its neighbours' public copies, and "
                    "sends what its own copy lacks."),
    make_part<PublicCopies>};

const bool choco = add_method(
    named_methods,
    Gossiping::method({.name = "choco",
                       .help = "Gossip on public copies of the weights, which any compressor keeps up to date.",
                       .source = "Koloskova et al. 2019 and 2020",
                       .options = {Option::real("gamma", {}, Range::above(0, 1),
                                                "γ, the step towards the neighbours; by default the packets' share of "
                                                "float32's bytes.")},
                       .known_as = {{"choco-sgd", ""}}},
                      "choco-steps"));

}  // namespace
}  // namespace gradwire
