#include <algorithm>

#include "core/models/networks/layer.h"

namespace gradwire {
namespace {

/// The input as a branch sees it: the same values, which it must not overwrite.
Activation branch_input(Activation input) {
    input.shared = true;
    return input;
}

/// The same, with room of its own for the gradient, so that the two branches' gradients can be added.
Activation second_branch_input(const LayerContext& context) {
    Activation input = branch_input(context.input);
    input.gradients = context.blueprint.gradient_floats;
    context.blueprint.gradient_floats += input.needs_gradient ? input.extent.size() : 0;
    return input;
}

/// relu(body(x) + skip(x))
class Residual final : public Layer {
public:
    explicit Residual(const LayerContext& context)
        : Layer(context.input),
          skip_input_(second_branch_input(context)),
          body_(context.options.list("body"), context.name + ".body.", branch_input(in_), context.blueprint),
          skip_(context.options.list("skip"), context.name + ".skip.", skip_input_, context.blueprint) {
        const Activation& body = body_.output();
        const Activation& skip = skip_.output();
        if (body.extent != skip.extent || body.flat != skip.flat) {
            context.refuse("cannot add its body's " + describe(body) + " to its skip's " + describe(skip) +
                           ". Give it a skip that makes the same shape.");
        }
        out_ = context.add_output_beside(body, body.needs_gradient || skip.needs_gradient);
        out_.flat = body.flat;
    }

    std::size_t prepare(LayerOps& layers, std::size_t examples) const override {
        return std::max(body_.prepare(layers, examples), skip_.prepare(layers, examples));
    }

    void forward(const Pass& pass) const override {
        body_.forward(pass);
        skip_.forward(pass);
        pass.backend.layers().relu(pass.values(body_.output()), pass.values(skip_.output()), pass.values(out_));
    }

    void backward(const Pass& pass) const override {
        for (const Sequence* branch : {&skip_, &body_}) {  // The body overwrites the output's gradient.
            if (const Batch gradients = pass.gradients(branch->output())) {
                pass.backend.layers().relu_backward(pass.values(out_), pass.gradients(out_), gradients);
                branch->backward(pass);
            }
        }
        if (in_.needs_gradient) {
            pass.backend.vectors().add_rows(pass.gradients(skip_input_), Target::add(pass.gradients(in_), 1));
        }
    }

private:
    Activation skip_input_;
    Sequence body_;
    Sequence skip_;
};

const RegisteredLayer residual{{.name = "residual",
                                .help = "relu(body(x) + skip(x)). Its weights are named as in \"3.body.0.weight\".",
                                .options = {Option::layers("body", "The main branch.").required(),
                                            Option::layers("skip", "The shortcut; by default the input itself.")}},
                               make_layer<Residual>};

}  // namespace
}  // namespace gradwire
