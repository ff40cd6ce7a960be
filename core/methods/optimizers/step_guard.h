#pragma once

#include "core/methods/optimizers/optimizer.h"

namespace gradwire {

/// What optimizer.clip_norm and optimizer.decay_on do before the step of any optimizer.
class StepGuard {
public:
    StepGuard() = default;
    StepGuard(const Settings& settings, const std::vector<Tensor>& tensors, RunMemory& memory, std::size_t slot_count);

    [[nodiscard]] bool clips() const { return clip_norm_ > 0; }
    [[nodiscard]] bool acts() const { return clips() || spares_vectors_; }

    /// If it clips.
    void clip(VectorOps& vectors, Group workers, ConstBatch gradients, Batch into) const;
    /// Each of these two applies a decay that spares vectors, and returns the decay that is left to the optimizer.
    [[nodiscard]] float couple(VectorOps& vectors, float decay, ConstBatch weights, Batch gradients) const;
    [[nodiscard]] float shrink(VectorOps& vectors, const Optimizer& optimizer, float decay, float rate,
                               Batch weights) const;
    /// All three, in place. The step keeps the decays that are left.
    void apply(VectorOps& vectors, const Optimizer& optimizer, OwnStep& step) const;

private:
    float clip_norm_ = 0;
    bool spares_vectors_ = false;
    std::vector<Group> matrices_;  // Runs of the flat vector.
    Rows<double> squares_;
};

}  // namespace gradwire
