#include "core/models/networks/layer.h"

namespace gradwire {
namespace {

/// Works in place where it may.
class Relu final : public Layer {
public:
    explicit Relu(const LayerContext& context) : Layer(context.input) {
        if (in_.shared) {
            out_ = context.add_output(in_.extent);
        }
    }

    void forward(const Pass& pass) const override {
        pass.backend.layers().relu(pass.values(in_), {}, pass.values(out_));
    }
    void backward(const Pass& pass) const override {
        pass.backend.layers().relu_backward(pass.values(out_), pass.gradients(out_), pass.gradients(in_));
    }
};

const RegisteredLayer relu{{.name = "relu", .help = "max(0, x).", .source = "as torch.nn.ReLU"}, make_layer<Relu>};

class Gelu final : public Layer {
public:
    explicit Gelu(const LayerContext& context) : Layer(context.input) { out_ = context.add_output_beside(in_, false); }

    void forward(const Pass& pass) const override {
        pass.backend.sequences().gelu(pass.values(in_), pass.values(out_));
    }
    void backward(const Pass& pass) const override {
        pass.backend.sequences().gelu_backward(pass.values(in_), pass.gradients(out_), pass.gradients(in_));
    }
};

const RegisteredLayer gelu{{.name = "gelu", .help = "x·Φ(x), the exact form.", .source = "as torch.nn.GELU"},
                           make_layer<Gelu>};

class Dropout final : public Layer {
public:
    explicit Dropout(const LayerContext& context)
        : Layer(context.input),
          rate_(context.options.single("rate")),
          index_(static_cast<std::uint32_t>(context.blueprint.layers)) {
        context.blueprint.drops_out = true;
        out_ = context.add_output(in_.extent);
    }

    void forward(const Pass& pass) const override {
        if (pass.training) {
            drop(pass, pass.values(in_), pass.values(out_));
        } else {
            pass.backend.vectors().copy(pass.values(in_), pass.values(out_));
        }
    }
    void backward(const Pass& pass) const override { drop(pass, pass.gradients(out_), pass.gradients(in_)); }

private:
    void drop(const Pass& pass, ConstBatch from, Batch to) const {
        RowStreams random = pass.random;
        random.first.item = index_;
        pass.backend.layers().dropout(from, rate_, random, to);
    }

    float rate_;
    std::uint32_t index_;
};

const RegisteredLayer dropout{
    {.name = "dropout",
     .help = "Zeroes random values in training, and scales up the rest.",
     .source = "as torch.nn.Dropout",
     .options = {Option::real("rate", 0.5, Range::between(0, 0.999), "The chance that a value is zeroed.")}},
    make_layer<Dropout>};

}  // namespace
}  // namespace gradwire
