#include "core/methods/stages/error_feedback.h"

namespace gradwire {
namespace {

/// It holds δ in units of optimizer.learning_rate, which changes no sign and keeps the errors those of gradients.
class DecoupledMomentum final : public ErrorFeedback {
public:
    explicit DecoupledMomentum(const Context& context)
        : ErrorFeedback(context), decay_(context.settings.single("method.error_decay")) {}

    void shape(const Sending& sending, Update& update) const override {
        ErrorFeedback::shape(sending, update);
        update.carry = decay_;
        update.gain = sending.schedule;
    }

private:
    float decay_;
};

const RegisteredPart<Stage> decoupled_momentum{{.name = "decoupled-momentum",
                                                .help = "δ = βδ + ηg. It sends from δ, which then loses what was sent.",
                                                .alters_training = true},
                                               make_part<DecoupledMomentum>};

Settings::Map cosine_codec(const Settings& settings) {
    return {{"compression.compressor", {std::string("topk")}},    {"compression.k", settings.value("method.k")},
            {"compression.tile", settings.value("method.tile")},  {"compression.proportional", {}},
            {"compression.transform", {std::string("dct")}},      {"compression.indices", {std::string("packed")}},
            {"compression.granularity", {std::string("tensor")}}, {"optimizer.name", {std::string("sign")}}};
}

const bool demo = add_method(
    named_methods,
    {.name = "demo",
     .help = "Each worker keeps its own momentum, and sends its largest cosine coefficients. The step is their sign.",
     .source = "Peng, Quesnelle and Kingma 2024",
     .options = {Option::integer("tile", 64, Range::between(1, 1024), "The longest side of a tile."),
                 Option::integer("k", 32, Range::between(1, 1 << 20), "The coefficients that a tile sends."),
                 Option::real("error_decay", 0.999, Range::between(0, 1), "β: what is kept of the unsent values.")},
     .without = {"optimizer.momentum_at", "optimizer.clip_norm", "compression.error_feedback", "compression.rules",
                 "compression.two_way"},
     .parts = {"decoupled-momentum", "mean-of-senders"},
     .fixes = cosine_codec});

}  // namespace
}  // namespace gradwire
