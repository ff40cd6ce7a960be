#include <algorithm>

#include "core/models/networks/layer.h"

namespace gradwire {
namespace {

class Convolve final : public Layer {
public:
    explicit Convolve(const LayerContext& context)
        : Layer(context.input),
          shape_{.in = in_.extent,
                 .kernel = context.options.count("kernel"),
                 .stride = context.options.count("stride"),
                 .padding = context.options.count("padding"),
                 .precision = context.blueprint.precision} {
        context.require_image();
        if (shape_.kernel > std::min(shape_.in.height, shape_.in.width) + (2 * shape_.padding)) {
            context.refuse("gets " + describe(in_) + ", which is smaller than its kernel. Pad it, or pool less.");
        }
        context.options.refuse_if(shape_.padding >= shape_.kernel, "padding",
                                  R"(but must be less than the kernel. For more, use a "pad" layer.)");
        const auto side = [&](std::size_t in) {
            return ((in + (2 * shape_.padding) - shape_.kernel) / shape_.stride) + 1;
        };
        shape_.out = {side(shape_.in.height), side(shape_.in.width), context.options.count("channels")};
        const Start start = Start::for_fan_in(shape_.in.channels * shape_.kernel * shape_.kernel);
        weights_ = context.add_weights("weight",
                                       {shape_.out.channels, shape_.in.channels, shape_.kernel, shape_.kernel}, start);
        if (context.options.flag("bias")) {
            bias_ = context.add_weights("bias", {shape_.out.channels}, start);
        }
        out_ = context.add_output(shape_.out, true);
        context.blueprint.convolution_flops += context.add_products(weights_.length * shape_.out.positions());
    }

    std::size_t prepare(Backend& backend, std::size_t examples) const override {
        return backend.layers().prepare_convolution(shape_for(examples));
    }

    void forward(const Pass& pass) const override {
        pass.backend.layers().convolve(shape_for(pass.examples), pass.values(in_), weights_.of(pass.weights),
                                       bias_.of(pass.weights), pass.values(out_), pass.workspace);
    }

    void backward(const Pass& pass) const override {
        pass.backend.layers().convolve_backward(shape_for(pass.examples), backward_tensors(pass, weights_, bias_));
    }

private:
    [[nodiscard]] Convolution shape_for(std::size_t examples) const {
        Convolution shape = shape_;
        shape.examples = examples;
        return shape;
    }

    Convolution shape_;
    Slice weights_;
    Slice bias_;
};

const RegisteredLayer conv{
    {.name = "conv",
     .help = "A convolution with a square kernel.",
     .source = "as torch.nn.Conv2d",
     .options = {Option::integer("channels", {}, Range::between(1, 65536), "Output channels.").required(),
                 Option::integer("kernel", {}, Range::between(1, 64), "The kernel's side.").required(),
                 Option::integer("stride", 1, Range::between(1, 64), "The step between outputs."),
                 Option::integer("padding", 0, Range::between(0, 63), "Zeros on each side; less than the kernel."),
                 Option::flag("bias", true, "Add a learned offset.")}},
    make_layer<Convolve>};

}  // namespace
}  // namespace gradwire
