#pragma once

#include "core/methods/stages/stage.h"

namespace gradwire {

/// m = μm + g; it sends m, or with Nesterov's rule g + μm.
class Momentum : public Stage {
public:
    explicit Momentum(const Context& context)
        : momentum_(context.settings.single("optimizer.momentum")),
          nesterov_(context.settings.flag("optimizer.nesterov")),
          velocities_(momentum_ > 0 ? context.state("velocity") : Batch{}) {}

    [[nodiscard]] Traits traits() const override { return {.is_fused = true}; }
    void shape(const Sending& sending, Update& update) const override {
        update.velocity = sending.own(velocities_);
        update.momentum = momentum_;
        update.nesterov = nesterov_;
    }

protected:
    [[nodiscard]] Batch velocities() const { return velocities_; }

private:
    float momentum_;
    bool nesterov_;
    Batch velocities_;
};

}  // namespace gradwire
