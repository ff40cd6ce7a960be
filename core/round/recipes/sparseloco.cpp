#include "core/methods/stages/error_feedback.h"
#include "core/round/recipes/server_step.h"

namespace gradwire {
namespace {

class FadingFeedback final : public ErrorFeedback {
public:
    explicit FadingFeedback(const Context& context)
        : ErrorFeedback(context),
          decay_(context.settings.single("method.error_decay")),
          rate_(context.settings.single("method.outer_learning_rate")) {}

    void shape(const Sending& sending, Update& update) const override {
        ErrorFeedback::shape(sending, update);
        update.carry = decay_;
        update.gain = rate_;
    }

private:
    float decay_;
    float rate_;
};

const RegisteredPart<Stage> fading_feedback{
    {.name = "fading-feedback", .help = "e = βe + s(x − w). It sends from e, which then loses what was sent."},
    make_part<FadingFeedback>};

Settings::Map sparse_codec(const Settings& settings) {
    return {{"compression.compressor", {std::string("topk")}},
            {"compression.k", settings.value("method.k")},
            {"compression.tile", settings.value("method.tile")},
            {"compression.proportional", {true}},
            {"compression.transform", {}},
            {"compression.indices", {std::string("packed")}},
            {"compression.values.compressor", {std::string("bins")}},
            {"compression.values.bits", settings.value("method.bits")},
            {"compression.granularity", {std::string("tensor")}}};
}

const bool sparseloco = add_method(
    named_methods,
    {.name = "sparseloco",
     .help =
         "Local steps, whose largest changes travel in a few bits. Error feedback stands in for the outer momentum.",
     .source = "Sarfi et al. 2025",
     .options = {sync_option(15), outer_rate_option(1),
                 Option::integer("tile", 64, Range::between(1, 1024), "The longest side of a tile."),
                 Option::integer("k", 128, Range::between(1, 1 << 20), "The values that a full tile sends."),
                 Option::integer("bits", 2, Range::between(1, 8), "Of a value."),
                 Option::real("error_decay", 0.95, Range::between(0, 1), "β: what is kept of the unsent values.")},
     .without = {"optimizer.momentum_at", "compression.error_feedback", "compression.rules", "compression.two_way"},
     .parts = {"periodic", "own-steps", "fading-feedback", "mean-of-senders", "outer-step"},
     .fixes = sparse_codec});

}  // namespace
}  // namespace gradwire
