#pragma once

#include "core/round/local/client_work.h"

namespace gradwire {

/// A worker starts at the weights x, takes its optimizer's steps to w, and sends w − x. The optimizer's state starts
/// at zero in each round.
class LocalSteps : public ClientWork {
public:
    /// `pull` is the μ of a term μ·(w − x) in the gradient.
    explicit LocalSteps(const Context& context, float pull = 0);

    void work(const Turn& turn, Group workers) const override;

    /// The description of a part that takes such steps.
    static Part part(const std::string& name, const std::string& help);

protected:
    /// After each step of these workers.
    virtual void correct(const Turn& /*turn*/, Group /*workers*/, Batch /*weights*/) const {}

private:
    void take_step(const Turn& turn, LocalBatch& batch) const;

    float pull_;
    float coupled_decay_;
    float plain_decay_;
    Batch gradients_;            // [slots, length]
    std::vector<Batch> states_;  // The optimizer's, of the same shape.
    std::unique_ptr<Optimizer> optimizer_;
    mutable std::vector<std::size_t> steps_taken_;  // Per place.
};

}  // namespace gradwire
