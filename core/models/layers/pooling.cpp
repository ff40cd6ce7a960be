#include "core/models/networks/layer.h"

namespace gradwire {
namespace {

template <bool Average>
class Pool final : public Layer {
public:
    explicit Pool(const LayerContext& context) : Layer(context.input) {
        context.require_image();
        const Extent& in = in_.extent;
        const std::size_t height = context.options.count_or("size", in.height);
        const std::size_t width = context.options.count_or("size", in.width);
        const std::size_t stride = context.options.count_or("stride", height);
        if (height > in.height || width > in.width) {
            context.refuse("gets " + describe(in_) + ", which is smaller than its window.");
        }
        shape_ = {in,     {((in.height - height) / stride) + 1, ((in.width - width) / stride) + 1, in.channels},
                  height, width,
                  stride, Average};
        out_ = context.add_output(shape_.out);
    }

    void forward(const Pass& pass) const override {
        pass.backend.layers().pool(shape_, pass.values(in_), pass.values(out_));
    }
    void backward(const Pass& pass) const override {
        pass.backend.layers().pool_backward(shape_, pass.values(in_), pass.gradients(out_), pass.gradients(in_));
    }

private:
    Pooling shape_;
};

std::vector<Option> window_options() {
    return {Option::integer("size", 2, Range::between(1, 4096), "The window's side."),
            Option::integer("stride", {}, Range::between(1, 4096), "The step between windows; by default their size.")};
}

const RegisteredLayer maximum{{.name = "max-pool",
                               .help = "The maximum of each window.",
                               .source = "as torch.nn.MaxPool2d",
                               .options = window_options()},
                              make_layer<Pool<false>>};

const RegisteredLayer average{{.name = "avg-pool",
                               .help = "The mean of each window.",
                               .source = "as torch.nn.AvgPool2d",
                               .options = window_options()},
                              make_layer<Pool<true>>};

const RegisteredLayer global{
    {.name = "global-avg-pool", .help = "The mean of each channel.", .source = "as torch.nn.AdaptiveAvgPool2d(1)"},
    make_layer<Pool<true>>};

}  // namespace
}  // namespace gradwire
