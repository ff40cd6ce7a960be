#pragma once

#include <memory>
#include <vector>

#include "core/backend/backend.h"
#include "core/base/settings/catalog.h"
#include "core/base/support/tensor.h"

namespace gradwire {

/// Values between two layers. Offsets count floats per example in a worker's arena.
struct Activation {
    Extent extent;
    bool flat = false;  ///< A vector, as after flatten, rather than an image.
    std::size_t values = 0;
    std::size_t gradients = 0;
    bool needs_gradient = false;  ///< Some layer before it has weights.
    bool shared = false;          ///< Something else reads these values later, so they must not be overwritten.
    bool sequence = false;        ///< Of tokens, along the width. None may learn anything of a later one.
    std::size_t vocabulary = 0;   ///< If not 0, the values are tokens below this.
};

/// A run of values in a flat vector.
struct Slice {
    std::size_t offset = 0;
    std::size_t length = 0;

    /// Empty for an empty slice, such as a bias that was left out.
    template <class T>
    [[nodiscard]] Rows<T> of(Rows<T> whole) const {
        return length == 0 ? Rows<T>{} : whole.columns(offset, length);
    }
};

/// One forward or backward pass of a group of workers. Every view has a row per worker.
struct Pass {
    Backend& backend;
    std::size_t examples = 0;  ///< Per worker.
    bool training = false;
    RowStreams random;
    ConstBatch weights;
    Batch weight_gradients;
    Batch statistics;  ///< Batch norm's running means and variances.
    Batch value_arena;
    Batch gradient_arena;
    Workspace workspace;
    PlainStep step;  ///< If it has weights, the backward pass takes it, and leaves no gradients.
    Padding padding;

    [[nodiscard]] Batch values(const Activation& at) const {
        return value_arena.columns(at.values * examples, at.extent.size() * examples);
    }
    /// Empty if nobody needs them.
    [[nodiscard]] Batch gradients(const Activation& at) const {
        return at.needs_gradient ? gradient_arena.columns(at.gradients * examples, at.extent.size() * examples)
                                 : Batch{};
    }
};

class Layer {
public:
    virtual ~Layer() = default;

    /// Readies the layer for batches of this size, and returns the bytes of workspace that a worker needs.
    virtual std::size_t prepare(Backend& /*backend*/, std::size_t /*examples*/) const { return 0; }
    virtual void forward(const Pass& pass) const = 0;
    /// Called only if the output needs a gradient.
    virtual void backward(const Pass& pass) const = 0;

    [[nodiscard]] const Activation& output() const { return out_; }

protected:
    explicit Layer(const Activation& in) : in_(in), out_(in) {}

    [[nodiscard]] Backward backward_tensors(const Pass& pass, Slice weights, Slice bias) const {
        return {pass.values(in_),    weights.of(pass.weights),          pass.gradients(out_),
                pass.gradients(in_), weights.of(pass.weight_gradients), bias.of(pass.weight_gradients),
                pass.workspace};
    }

    Activation in_;
    Activation out_;
};

/// How a tensor starts: uniform on centre ± spread, or normal with that deviation.
struct Start {
    float centre = 0;
    float spread = 0;
    bool is_normal = false;

    /// PyTorch's rule for the weights and biases of linear and convolution layers.
    static Start for_fan_in(std::size_t fan_in) { return {0, 1 / std::sqrt(static_cast<float>(fan_in))}; }
};

/// Tensors that lie one after another in a flat vector.
struct TensorList {
    std::vector<Tensor> tensors;
    std::vector<Start> starts;

    Slice add(std::string name, Shape shape, Start start);
    [[nodiscard]] std::vector<float> initial_values(std::uint64_t seed) const;
};

/// What a model needs, as its layers declare it.
struct Blueprint {
    TensorList weights;
    TensorList statistics;
    std::vector<Slice> stepped_by_layers;  ///< In order: the weights on which backward() takes a pass's step itself.
    std::size_t layers = 0;
    std::size_t value_floats = 0;  ///< Per example.
    std::size_t gradient_floats = 0;
    std::size_t reused_gradient_floats = 0;  ///< How far they reached in blocks that have given their room back.
    double training_flops = 0;               ///< Per example, in matrix products and convolutions.
    std::size_t smallest_batch = 1;          ///< Batch norm needs two values per channel.
    Precision precision{};                   ///< Given, not declared: that of the products.
    Slice token_table;                       ///< Layers add to its gradient, which a backward pass begins at 0.
    std::size_t vocabulary = 0;
    bool ties_output = false;
    bool drops_out = false;
    double convolution_flops = 0;  ///< Among `training_flops`.

    [[nodiscard]] bool is_convolutional() const { return 2 * convolution_flops > training_flops; }
};

/// What a layer is built from.
struct LayerContext {
    Settings options;
    std::string name;  ///< As in torch.nn.Sequential: "3", or "3.body.0" in a residual block; or the one given.
    Place place;
    Activation input;
    Blueprint& blueprint;

    Slice add_weights(const std::string& role, const Shape& shape, Start start) const;
    /// Room for the layer's results. They need a gradient if the input does or the layer has weights.
    [[nodiscard]] Activation add_output(const Extent& extent, bool has_weights = false) const;
    /// The same for results whose gradient may lie where that of `other` does, as backward() allows.
    [[nodiscard]] Activation add_output_beside(const Activation& other, bool has_weights) const;
    /// Counts the forward product, the one for the weights, and the one for the input if that is needed. Returns
    /// their FLOPs.
    double add_products(std::size_t multiplications) const;
    void require_image() const;
    void require_sequence() const;
    /// For a layer that mixes its input's positions.
    void refuse_sequence() const;
    [[noreturn]] void refuse(const std::string& cause) const;
};

using RegisteredLayer = Registered<layer_types, std::unique_ptr<Layer>(const LayerContext&)>;

inline Option name_option() {
    return Option::text("name", "", "What its weights' names begin with; by default its number.");
}

template <class Concrete>
std::unique_ptr<Layer> make_layer(const LayerContext& context) {
    return std::make_unique<Concrete>(context);
}

/// Layers applied one after another.
class Sequence final : public Layer {
public:
    /// `layers` has passed checked_layer_list().
    Sequence(const Value::List& layers, const std::string& prefix, const Activation& input, Blueprint& blueprint);

    std::size_t prepare(Backend& backend, std::size_t examples) const override;
    void forward(const Pass& pass) const override;
    void backward(const Pass& pass) const override;

private:
    std::vector<std::unique_ptr<Layer>> layers_;
};

/// "6 channels of 24 × 24", "64 tokens of 128 values", or "120 values".
std::string describe(const Activation& activation);

}  // namespace gradwire
