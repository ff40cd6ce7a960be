#include "core/models/embedding/graph_layer.h"

namespace gradwire {

GraphLayer::GraphLayer(const Plan& plan, std::vector<Tensor>& tensors, RunMemory& memory)
    : backend_(memory.backend()),
      plan_(plan),
      first_tensor_(tensors.size()),
      offset_(total_length(tensors)),
      means_(memory.joined(plan.size.edges, plan.in)),
      messages_(memory.joined(plan.size.edges, plan.out)),
      output_(memory.joined(plan.size.targets, plan.out)),
      output_gradient_(memory.joined(plan.size.targets, plan.out)) {
    const auto add = [&](const char* name, const Shape& shape) {
        tensors.push_back({plan.name + name, shape, total_length(tensors)});
    };
    if (plan.bases == 0) {
        add(".weight", {plan.types, plan.in, plan.out});
    } else {
        add(".bases", {plan.bases, plan.in, plan.out});
        add(".coefficients", {plan.types, plan.bases});
        matrices_ = memory.scratch(1, plan.types * matrix_size());
        matrix_gradients_ = memory.scratch(plan.workers, matrices_.length);
    }
    bias_tensor_ = tensors.size();
    bias_offset_ = total_length(tensors);
    add(".bias", {plan.out});
}

Batch GraphLayer::forward(const Block& block, ConstBatch input, std::span<const ConstBatch> weights) {
    EmbeddingOps& ops = backend_.embeddings();
    if (plan_.bases != 0) {
        backend_.vectors().gemm(
            {plan_.types, matrix_size(), plan_.bases, weights[first_tensor_ + 1], weights[first_tensor_], matrices_});
    }
    const Batch means = means_.rows(0, block.of_bundles.count);
    const Batch messages = messages_.rows(0, means.count);
    const Batch output = output_.rows(0, block.of_targets.count);
    ops.sum_segments({input, block.of_bundles, block.shares}, means);
    ops.multiply_typed(block.bundles, means, matrices(weights), false, messages);
    ops.sum_segments({.rows = messages, .segments = block.of_targets, .bias = weights[bias_tensor_]}, output);
    if (plan_.has_relu) {
        backend_.layers().relu(output.flat(), {}, output.flat());
    }
    return output;
}

void GraphLayer::backward(const Block& block, std::span<const ConstBatch> weights, Batch weight_gradients,
                          Batch input_gradient) {
    EmbeddingOps& ops = backend_.embeddings();
    const Batch means = means_.rows(0, block.of_bundles.count);
    const Batch messages = messages_.rows(0, means.count);
    const Batch slopes = output_gradient_.rows(0, block.of_targets.count);
    const Batch own_gradients = weight_gradients.columns(offset_, bias_offset_ - offset_);
    if (plan_.has_relu) {
        backend_.layers().relu_backward(output_.rows(0, slopes.count).flat(), slopes.flat(), slopes.flat());
    }
    ops.sum_segments({slopes, block.workers}, weight_gradients.columns(bias_offset_, plan_.out));
    ops.sum_segments({slopes, block.targets}, messages);
    ops.multiply_typed_backward(block.bundles, means, messages, plan_.bases == 0 ? own_gradients : matrix_gradients_);
    if (plan_.bases != 0) {
        decompose_gradient(weights, own_gradients);
    }
    ops.multiply_typed(block.bundles, messages, matrices(weights), true, means);
    ops.sum_segments({means, block.of_sources, block.source_shares}, input_gradient.rows(0, block.of_sources.count));
}

double GraphLayer::flops(const Block& block) const {
    const std::size_t products = block.of_bundles.count + (plan_.workers * plan_.types * plan_.bases);
    return static_cast<double>((6 * products * matrix_size()) + (4 * block.shares.length * plan_.in));
}

void GraphLayer::decompose_gradient(std::span<const ConstBatch> weights, Batch gradients) const {
    const std::size_t of_bases = plan_.bases * matrix_size();
    backend_.vectors().gemm({.m = plan_.bases,
                             .n = matrix_size(),
                             .k = plan_.types,
                             .a = weights[first_tensor_ + 1].repeated(plan_.workers),
                             .b = matrix_gradients_,
                             .c = gradients.columns(0, of_bases),
                             .transpose_a = true});
    backend_.vectors().gemm({.m = plan_.types,
                             .n = plan_.bases,
                             .k = matrix_size(),
                             .a = matrix_gradients_,
                             .b = weights[first_tensor_].repeated(plan_.workers),
                             .c = gradients.columns(of_bases, plan_.types * plan_.bases),
                             .transpose_b = true});
}

}  // namespace gradwire
