#pragma once

#include <variant>

#include "core/backend/rows.h"

namespace gradwire {

/// What every optimizer's step has: x −= rate·(direction + decay·x), all [1, n].
struct Descent {
    ConstBatch gradient;
    Batch weights;
    float rate = 0;
    float decay = 0;
};

/// weights −= rate·gradient, with a row for each worker. Whoever makes the gradient can take such a step without
/// storing it.
struct PlainStep {
    Batch weights;
    float rate = 0;
};

struct SgdStep {
    Descent descent;
    Batch velocity;        ///< If given, momentum acts on the gradient.
    Batch decay_velocity;  ///< If given, momentum acts on decay·x, apart from the gradient.
    float momentum = 0;
    bool nesterov = false;
};

struct AdamStep {
    Descent descent;
    Batch mean;
    Batch square;
    float mean_rate = 0;          ///< 1 − β₁
    float square_rate = 0;        ///< 1 − β₂
    float mean_correction = 1;    ///< 1 / (1 − β₁ᵗ)
    float square_correction = 1;  ///< 1 / √(1 − β₂ᵗ)
    float epsilon = 0;
    /// On the host, [workers, 2]: if given, the two corrections of workers whose t differ. Only for take_step().
    ConstBatch corrections;
};

struct AdagradStep {
    Descent descent;
    Batch square_sum;
    float epsilon = 0;
};

using OptimizerStep = std::variant<SgdStep, AdamStep, AdagradStep>;

/// The same step for only `length` of the weights, from `first` on.
OptimizerStep part_of(OptimizerStep step, std::size_t first, std::size_t length);
/// The same step with the rows of its state from `first` on, one for each row of its weights.
OptimizerStep with_state_rows(OptimizerStep step, std::size_t first);
/// One worker's part of it.
OptimizerStep row_of(OptimizerStep step, std::size_t row);

}  // namespace gradwire
