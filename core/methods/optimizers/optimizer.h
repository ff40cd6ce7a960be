#pragma once

#include <memory>

#include "core/backend/run_memory.h"
#include "core/base/settings/catalog.h"

namespace gradwire {

/// The step that everyone takes with the aggregate. Coupled weight decay and the workers' momentum act earlier,
/// in a Sender.
class Optimizer {
public:
    virtual ~Optimizer() = default;

    /// Rounds count from 1.
    [[nodiscard]] virtual OptimizerStep step_for(const Descent& descent, std::size_t round) const = 0;
};

/// `options` is the [optimizer] table.
using RegisteredOptimizer =
    Registered<optimizers, std::unique_ptr<Optimizer>(const Settings& options, RunMemory& memory, std::size_t length)>;

template <class Concrete>
std::unique_ptr<Optimizer> make_optimizer(const Settings& options, RunMemory& memory, std::size_t length) {
    return std::make_unique<Concrete>(options, memory, length);
}

}  // namespace gradwire
