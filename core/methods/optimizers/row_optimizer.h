#pragma once

#include "core/backend/embedding_ops.h"
#include "core/base/settings/settings.h"

namespace gradwire {

/// An optimizer of the embedding mode, as the numbers of a RowStep. docs/embeddings.md has the formulas.
class RowOptimizer {
public:
    explicit RowOptimizer(const Settings& settings);
    /// The same rule as PyTorch applies it to whole tensors, with float32 state.
    [[nodiscard]] RowOptimizer dense() const;

    /// Only touched rows and their state change.
    [[nodiscard]] bool is_sparse() const { return semantics_ != Semantics::dense; }
    /// A row's gradient is the mean over its touches, not their sum.
    [[nodiscard]] bool averages() const { return semantics_ == Semantics::dgl; }
    [[nodiscard]] bool counts_steps_per_row() const { return averages() && step_.rule == RowRule::adam; }
    [[nodiscard]] RowRule rule() const { return step_.rule; }
    [[nodiscard]] bool has_half_state() const { return step_.half_state; }
    [[nodiscard]] bool scales_small_squares() const { return step_.scales_small_squares; }

    /// Without any buffers. Rounds count from 1.
    [[nodiscard]] RowStep step_for(double rate, std::size_t round) const;

private:
    enum class Semantics : std::uint8_t { dense, dgl, torch };

    Semantics semantics_ = Semantics::dense;
    RowStep step_;
};

}  // namespace gradwire
