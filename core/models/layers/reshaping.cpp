#include "core/models/networks/layer.h"

namespace gradwire {
namespace {

/// Images are stored with channels last, but PyTorch flattens them with channels first, and its weights expect that.
class Flatten final : public Layer {
public:
    explicit Flatten(const LayerContext& context)
        : Layer(context.input), reorders_(in_.extent.positions() > 1 && in_.extent.channels > 1) {
        context.refuse_sequence();
        if (reorders_) {
            out_ = context.add_output(in_.extent);
        }
        out_.extent = {1, 1, in_.extent.size()};
        out_.flat = true;
    }

    void forward(const Pass& pass) const override {
        if (reorders_) {
            pass.backend.layers().transpose(pass.values(in_), in_.extent.positions(), in_.extent.channels,
                                            pass.values(out_));
        }
    }
    void backward(const Pass& pass) const override {
        if (reorders_) {
            pass.backend.layers().transpose(pass.gradients(out_), in_.extent.channels, in_.extent.positions(),
                                            pass.gradients(in_));
        }
    }

private:
    bool reorders_;
};

const RegisteredLayer flatten{
    {.name = "flatten", .help = "Turns an image into a vector.", .source = "as torch.nn.Flatten"}, make_layer<Flatten>};

class Pad final : public Layer {
public:
    explicit Pad(const LayerContext& context) : Layer(context.input) {
        context.require_image();
        const std::size_t both_sides = 2 * context.options.count("size");
        out_ = context.add_output({in_.extent.height + both_sides, in_.extent.width + both_sides, in_.extent.channels});
    }

    void forward(const Pass& pass) const override {
        pass.backend.layers().reframe(pass.values(in_), in_.extent, out_.extent, pass.values(out_));
    }
    void backward(const Pass& pass) const override {
        pass.backend.layers().reframe(pass.gradients(out_), out_.extent, in_.extent, pass.gradients(in_));
    }
};

const RegisteredLayer pad{
    {.name = "pad",
     .help = "Surrounds an image with zeros.",
     .source = "as torch.nn.ZeroPad2d",
     .options = {Option::integer("size", {}, Range::between(0, 1024), "Zeros on each side.").required()}},
    make_layer<Pad>};

}  // namespace
}  // namespace gradwire
