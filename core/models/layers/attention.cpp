#include <fmt/core.h>

#include "core/models/networks/layer.h"

namespace gradwire {
namespace {

class CausalAttention final : public Layer {
public:
    explicit CausalAttention(const LayerContext& context)
        : Layer(context.input), heads_(context.options.count("heads")) {
        context.require_sequence();
        if (in_.extent.channels % (3 * heads_) != 0) {
            context.refuse(
                fmt::format("gets {}, which do not divide into queries, keys and values for {} heads. Put a "
                            "linear layer of three times the width before it.",
                            describe(in_), heads_));
        }
        out_ = context.add_output({1, in_.extent.width, in_.extent.channels / 3});
        context.add_products((in_.extent.width + 1) *
                             out_.extent.size());  // Scores and mixing, each for half of all pairs.
    }

    std::size_t prepare(Backend& backend, std::size_t examples) const override {
        return backend.sequences().attention_workspace(shape(examples));
    }
    void forward(const Pass& pass) const override {
        pass.backend.sequences().attend(shape(pass.examples), pass.values(in_), pass.values(out_), pass.workspace);
    }
    void backward(const Pass& pass) const override {
        pass.backend.sequences().attend_backward(shape(pass.examples), backward_tensors(pass, {}, {}));
    }

private:
    [[nodiscard]] Attention shape(std::size_t examples) const {
        return {examples, in_.extent.width, heads_, out_.extent.channels / heads_};
    }

    std::size_t heads_;
};

const RegisteredLayer attention{
    {.name = "attention",
     .help = "Causal attention. A token's values are its queries, keys and values, so a third as many come out.",
     .source = "as scaled_dot_product_attention",
     .options = {Option::integer("heads", 1, Range::between(1, 4096), "Equal parts of the width that attend apart.")}},
    make_layer<CausalAttention>};

}  // namespace
}  // namespace gradwire
