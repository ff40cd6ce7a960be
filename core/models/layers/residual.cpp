#include <algorithm>
#include <utility>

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

    std::size_t prepare(Backend& backend, std::size_t examples) const override {
        return std::max(body_.prepare(backend, examples), skip_.prepare(backend, examples));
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

/// x + body(x). All such blocks in a row add to one gradient, and each borrows the same room for its body's.
class TokenResidual final : public Layer {
public:
    explicit TokenResidual(const LayerContext& context)
        : Layer(context.input),
          body_input_(second_branch_input(context)),
          body_(context.options.list("body"), context.name + ".body.", body_input_, context.blueprint) {
        if (body_.output().extent != in_.extent || !context.options.list("skip").empty()) {
            context.refuse("adds its body's " + describe(body_.output()) + " to its input's " + describe(in_) +
                           ". They must have the same shape, and it takes no skip.");
        }
        Blueprint& blueprint = context.blueprint;
        blueprint.reused_gradient_floats =
            std::max(blueprint.reused_gradient_floats, std::exchange(blueprint.gradient_floats, body_input_.gradients));
        out_ = context.add_output_beside(in_, false);
    }

    std::size_t prepare(Backend& backend, std::size_t examples) const override {
        return body_.prepare(backend, examples);
    }

    void forward(const Pass& pass) const override {
        body_.forward(pass);
        pass.backend.vectors().combine(1, pass.values(in_), 1, pass.values(body_.output()), pass.values(out_));
    }

    void backward(const Pass& pass) const override {
        pass.backend.vectors().copy(pass.gradients(out_), pass.gradients(body_.output()));
        body_.backward(pass);
        pass.backend.vectors().add_rows(pass.gradients(body_input_), Target::add(pass.gradients(in_), 1));
    }

private:
    Activation body_input_;
    Sequence body_;
};

const RegisteredLayer residual{
    {.name = "residual",
     .help = "relu(body(x) + skip(x)), or on a sequence x + body(x). Its weights are named as in \"3.body.0.weight\".",
     .options = {Option::layers("body", "The main branch.").required(),
                 Option::layers("skip", "The shortcut; by default the input itself.")}},
    [](const LayerContext& context) {
        return (context.input.sequence ? make_layer<TokenResidual> : make_layer<Residual>)(context);
    }};

}  // namespace
}  // namespace gradwire
