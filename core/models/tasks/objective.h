#pragma once

#include <functional>

#include "core/models/tasks/task.h"

namespace gradwire {

/// One function per worker: fᵢ(x) = Σ penalty(Aᵢx − bᵢ). Training minimizes their mean.
struct Objective {
    struct Values {
        std::vector<float> matrices;  ///< [workers, terms, dimension]
        std::vector<float> offsets;   ///< [workers, terms]
        std::vector<float> optimum;
    };

    std::size_t dimension = 0;
    std::size_t terms = 0;
    Penalty penalty = Penalty::half_square;
    float start = 0;                ///< Every coordinate's first value.
    float noise = 0;                ///< The deviation of normal noise on each gradient.
    std::function<Values()> build;  ///< Called only for a run that really starts.
};

std::unique_ptr<Task> make_objective(const TaskContext& context, Objective objective);

}  // namespace gradwire
