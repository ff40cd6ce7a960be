#pragma once

#include "core/base/support/tensor.h"
#include "core/models/embedding/neighbour_sampler.h"

namespace gradwire {

/// out[target] = bias + Σ over its bundles of mean(in[sources])·W[type], perhaps through a ReLU. With bases,
/// W[type] = Σ coefficients[type, b]·bases[b].
class GraphLayer {
public:
    struct Plan {
        std::string name;
        std::size_t in;
        std::size_t out;
        std::size_t types;
        std::size_t bases;  ///< 0 for a free matrix per type.
        bool has_relu;
        std::size_t workers;
        Block::Size size;  ///< For all workers.
    };

    /// Appends its own to `tensors`.
    GraphLayer(const Plan& plan, std::vector<Tensor>& tensors, RunMemory& memory);

    /// [targets, out]
    Batch forward(const Block& block, ConstBatch input, std::span<const ConstBatch> weights);
    /// Where the gradient of that output belongs. It has no gaps.
    [[nodiscard]] Batch output_gradient() const { return output_gradient_; }
    /// Fills its own columns of each worker's `weight_gradients`.
    void backward(const Block& block, std::span<const ConstBatch> weights, Batch weight_gradients,
                  Batch input_gradient);
    /// Of both passes.
    [[nodiscard]] double flops(const Block& block) const;

private:
    [[nodiscard]] std::size_t matrix_size() const { return plan_.in * plan_.out; }
    [[nodiscard]] ConstBatch matrices(std::span<const ConstBatch> weights) const {
        return plan_.bases == 0 ? weights[first_tensor_] : matrices_;
    }
    void decompose_gradient(std::span<const ConstBatch> weights, Batch gradients) const;

    Backend& backend_;
    Plan plan_;
    std::size_t first_tensor_;  ///< The matrices, or the bases and then the coefficients. The bias comes last.
    std::size_t offset_;
    std::size_t bias_tensor_ = 0;
    std::size_t bias_offset_ = 0;
    Batch means_;     ///< [bundles, in], and later their gradient.
    Batch messages_;  ///< [bundles, out], and later their gradient.
    Batch output_;
    Batch output_gradient_;
    Batch matrices_;          ///< [1, types · in · out], made from the bases.
    Batch matrix_gradients_;  ///< The same per worker.
};

}  // namespace gradwire
