#include "core/methods/optimizers/step_guard.h"

namespace gradwire {

StepGuard::StepGuard(const Settings& settings, const std::vector<Tensor>& tensors, RunMemory& memory,
                     std::size_t slot_count)
    : clip_norm_(settings.has("optimizer.clip_norm") ? settings.single("optimizer.clip_norm") : 0),
      spares_vectors_(settings.is("optimizer.decay_on", "matrices")),
      squares_(clips() ? memory.scratch<double>(slot_count, 1) : Rows<double>{}) {
    for (const Tensor& tensor : tensors) {
        if (!spares_vectors_ || tensor.shape.size() < 2) {
            continue;
        }
        if (matrices_.empty() || matrices_.back().first + matrices_.back().count != tensor.offset) {
            matrices_.push_back({tensor.offset, 0});
        }
        matrices_.back().count += tensor.length();
    }
}

void StepGuard::clip(VectorOps& vectors, Group workers, ConstBatch gradients, Batch into) const {
    if (clips()) {
        vectors.sum_squares(gradients, workers.borrow(squares_));
        vectors.rescale(gradients, workers.borrow(squares_), {clip_norm_, 1e-6F, true}, into);
    }
}

float StepGuard::couple(VectorOps& vectors, float decay, ConstBatch weights, Batch gradients) const {
    for (std::size_t i = 0; i < matrices_.size() && decay != 0; ++i) {
        const Batch part = gradients.columns(matrices_[i].first, matrices_[i].count);
        vectors.combine(1, part, decay, weights.columns(matrices_[i].first, part.length), part);
    }
    return spares_vectors_ ? 0 : decay;
}

float StepGuard::shrink(VectorOps& vectors, const Optimizer& optimizer, float decay, float rate, Batch weights) const {
    if (optimizer.spares_vectors()) {
        return decay;
    }
    for (std::size_t i = 0; i < matrices_.size() && decay > 0; ++i) {
        const Batch part = weights.columns(matrices_[i].first, matrices_[i].count);
        vectors.combine(1, part, -rate * decay, part, part);
    }
    return spares_vectors_ ? 0 : decay;
}

void StepGuard::apply(VectorOps& vectors, const Optimizer& optimizer, OwnStep& step) const {
    clip(vectors, step.workers, step.gradients, step.gradients);
    step.coupled_decay = couple(vectors, step.coupled_decay, step.weights, step.gradients);
    step.plain_decay = shrink(vectors, optimizer, step.plain_decay, step.rate, step.weights);
}

}  // namespace gradwire
