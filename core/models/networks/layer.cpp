#include "core/models/networks/layer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

constexpr std::size_t most_layers = 2000;
constexpr std::size_t most_values_per_example = 100'000'000;
constexpr std::size_t most_values_per_window = 1'000'000'000;

}  // namespace

Slice TensorList::add(std::string name, Shape shape, Start start) {
    tensors.push_back({std::move(name), std::move(shape), total_length(tensors)});
    starts.push_back(start);
    return {tensors.back().offset, tensors.back().length()};
}

std::vector<float> TensorList::initial_values(std::uint64_t seed) const {
    std::vector<float> values;
    values.reserve(total_length(tensors));
    for (std::uint32_t index = 0; index < tensors.size(); ++index) {
        const RandomStream random{.seed = seed, .purpose = Purpose::initialization, .item = index};
        for (std::size_t i = 0, length = tensors[index].length(); i < length; ++i) {
            const float draw = starts[index].is_normal ? random.normal(i) : (2 * random.uniform(i)) - 1;
            values.push_back(starts[index].centre + (starts[index].spread * draw));
        }
    }
    return values;
}

Slice LayerContext::add_weights(const std::string& role, const Shape& shape, Start start) const {
    if (element_count(shape) > most_parameters - total_length(blueprint.weights.tensors)) {
        refuse(fmt::format("brings the model to more than {} weights, the limit.", most_parameters));
    }
    if (options.has("name") && std::ranges::count(blueprint.weights.tensors, name + '.' + role, &Tensor::name) != 0) {
        refuse("has the name of an earlier layer. Give each its own.");
    }
    return blueprint.weights.add(name + '.' + role, shape, start);
}

Activation LayerContext::add_output(const Extent& extent, bool has_weights) const {
    const std::size_t most = blueprint.vocabulary != 0 ? most_values_per_window : most_values_per_example;
    if (element_count({extent.height, extent.width, extent.channels}) > most - blueprint.value_floats) {
        refuse(fmt::format("brings the model to more than {} values per example, the limit.", most));
    }
    const Activation output{
        extent, input.flat,    blueprint.value_floats, blueprint.gradient_floats, input.needs_gradient || has_weights,
        false,  input.sequence};
    blueprint.value_floats += extent.size();
    blueprint.gradient_floats += output.needs_gradient ? extent.size() : 0;
    return output;
}

Activation LayerContext::add_output_beside(const Activation& other, bool has_weights) const {
    Activation output = add_output(other.extent, has_weights);
    if (other.needs_gradient) {
        blueprint.gradient_floats = std::exchange(output.gradients, other.gradients);
    }
    return output;
}

double LayerContext::add_products(std::size_t multiplications) const {
    const double flops = 2.0 * static_cast<double>(multiplications) * (input.needs_gradient ? 3 : 2);
    blueprint.training_flops += flops;
    return flops;
}

void LayerContext::require_image() const {
    refuse_sequence();
    if (input.flat) {
        refuse(fmt::format("needs an image, but gets {}. Put it before the flatten layer.", describe(input)));
    }
}

void LayerContext::require_sequence() const {
    if (!input.sequence) {
        refuse(
            fmt::format("needs tokens, but gets {}. A model of text begins with an embedding layer.", describe(input)));
    }
}

void LayerContext::refuse_sequence() const {
    if (input.sequence) {
        refuse("would let a token see the later ones, which it is to predict. Use attention, linear and layer-norm.");
    }
}

void LayerContext::refuse(const std::string& cause) const {
    throw InputError(place, fmt::format("layer {} ({}) {}", one_line(name), options.text("type"), cause));
}

Sequence::Sequence(const Value::List& layers, const std::string& prefix, const Activation& input, Blueprint& blueprint)
    : Layer(input) {
    for (const Value& layer : layers) {
        const Value* name = layer.find("name");
        const LayerContext context{Settings(Settings::flatten(layer), layer.place),
                                   name != nullptr ? name->text() : prefix + std::to_string(layers_.size()),
                                   layer.place, out_, blueprint};
        if (++blueprint.layers > most_layers) {
            context.refuse(fmt::format("is beyond the limit of {} layers.", most_layers));
        }
        layers_.push_back(RegisteredLayer::factory(context.options.text("type"))(context));
        out_ = layers_.back()->output();
    }
}

std::size_t Sequence::prepare(Backend& backend, std::size_t examples) const {
    std::size_t bytes = 0;
    for (const auto& layer : layers_) {
        bytes = std::max(bytes, layer->prepare(backend, examples));
    }
    return bytes;
}

void Sequence::forward(const Pass& pass) const {
    for (const auto& layer : layers_) {
        layer->forward(pass);
    }
}

void Sequence::backward(const Pass& pass) const {
    for (auto layer = layers_.rbegin(); layer != layers_.rend() && (*layer)->output().needs_gradient; ++layer) {
        (*layer)->backward(pass);
    }
}

std::string describe(const Activation& activation) {
    const Extent& extent = activation.extent;
    if (activation.sequence) {
        return counted(extent.width, "token") + " of " + counted(extent.channels, "value");
    }
    return activation.flat
               ? counted(extent.size(), "value")
               : fmt::format("{} of {} × {}", counted(extent.channels, "channel"), extent.height, extent.width);
}

}  // namespace gradwire
