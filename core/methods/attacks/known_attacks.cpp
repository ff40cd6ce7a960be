#include "core/methods/attacks/attack.h"

namespace gradwire {
namespace {

/// a·mean + b·deviation of the honest updates, per coordinate.
class MomentAttack final : public Attack {
public:
    MomentAttack(float a, float b) : a_(a), b_(b) {}

    void forge(Backend& backend, ConstBatch updates, Rows<const std::uint32_t> honest, Batch forged) const override {
        backend.robust().mix_moments(updates, honest, a_, b_, forged);
    }

private:
    float a_;
    float b_;
};

Part omniscient() {
    return {.needs = {{Asset::all_updates, "this attack is made of all honest updates"}},
            .lacks = {{Asset::bounded_senders,
                       R"(these attackers repeat the others' updates, unclipped. Use "label-flip".)"}}};
}

Option strength_option(double preset) { return Option::real("strength", preset, Range::between(-1e6, 1e6), "τ."); }

const bool sign_flip = Attack::add(
    {.name = "sign-flip", .help = "Sends minus the mean of the honest updates.", .source = "Allen-Zhu et al. 2021"},
    omniscient(),
    [](const Settings& /*settings*/) -> std::unique_ptr<Attack> { return std::make_unique<MomentAttack>(-1, 0); });

const bool inner_product =
    Attack::add({.name = "inner-product",
                 .help = "Sends −τ times the mean of the honest updates.",
                 .source = "Xie, Koyejo and Gupta 2020",
                 .options = {strength_option(2)},
                 .known_as = {{"ipm", ""}, {"fall-of-empires", ""}}},
                omniscient(), [](const Settings& settings) -> std::unique_ptr<Attack> {
                    return std::make_unique<MomentAttack>(-settings.single("attack.strength"), 0);
                });

const bool little_is_enough =
    Attack::add({.name = "little-is-enough",
                 .help = "Sends the honest updates' mean plus τ times their deviation, per coordinate.",
                 .source = "Baruch, Baruch and Goldberg 2019",
                 .options = {strength_option(1.5)},
                 .known_as = {{"alie", ""}}},
                omniscient(), [](const Settings& settings) -> std::unique_ptr<Attack> {
                    return std::make_unique<MomentAttack>(1, settings.single("attack.strength"));
                });

// The examples' feed does this one.
const bool label_flip =
    Attack::add({.name = "label-flip",
                 .help = "Trains as the others do, but with class C − 1 − y in place of y.",
                 .source = "Allen-Zhu et al. 2021"},
                {.needs_model = true}, [](const Settings& /*settings*/) { return std::unique_ptr<Attack>(); });

}  // namespace
}  // namespace gradwire
