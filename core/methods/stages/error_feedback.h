#pragma once

#include "core/methods/stages/stage.h"

namespace gradwire {

/// e = p + carry·e; it sends C(e); e −= C(e).
class ErrorFeedback : public Stage {
public:
    explicit ErrorFeedback(const Context& context) : residuals_(context.state("residual")) {}

    [[nodiscard]] Traits traits() const override {
        return {.decodes = true, .is_fused = true, .residuals = residuals_};
    }
    /// The residual stands for a weight change of η[t−1]·e that is still owed. The carry keeps that change the same
    /// size when the schedule moves.
    void shape(const Sending& sending, Update& update) const override {
        update.residual = sending.own(residuals_);
        update.carry = sending.carry;
    }
    [[nodiscard]] ConstBatch offer(const Sending& sending, ConstBatch /*values*/) const override {
        return sending.own(residuals_);
    }
    void settle(const Sending& sending, const Packets& packets) const override {
        sending.add_decoded(packets, -1, residuals_);
    }

private:
    Batch residuals_;
};

}  // namespace gradwire
