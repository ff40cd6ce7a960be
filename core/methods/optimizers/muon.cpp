#include <algorithm>
#include <array>
#include <cmath>

#include "core/methods/optimizers/optimizer.h"

namespace gradwire {
namespace {

/// Steps a hidden matrix along its momentum, with the singular values brought near 1. All else takes AdamW.
class Muon final : public Optimizer {
public:
    explicit Muon(const Context& context)
        : tensors_(context.tensors.begin(), context.tensors.end()),
          adam_(make_adam(context)),
          momentum_(context.settings.single("optimizer.momentum")),
          adam_share_(static_cast<float>(context.settings.real("optimizer.adam_learning_rate") /
                                         context.settings.real("optimizer.learning_rate"))),
          spares_vectors_(context.settings.is("optimizer.decay_on", "matrices")),
          squares_(context.memory->scratch<double>(context.slot_count, 1)) {
        std::size_t values = 0;
        std::size_t side = 0;
        for (const Tensor& tensor : filtered(tensors_, is_hidden)) {
            values = std::max(values, tensor.length());
            side = std::max(side, std::min(tensor.shape[0], tensor.length() / tensor.shape[0]));
        }
        for (std::size_t which = 0; which < 2; ++which) {
            directions_.at(which) = context.memory->scratch(context.slot_count, values);
            products_.at(which) = context.memory->scratch(context.slot_count, side * side);
        }
    }

    [[nodiscard]] OptimizerStep step_for(const Descent& descent, std::size_t count) const override {
        return adam_->step_for(descent, count);
    }
    [[nodiscard]] bool may_fuse() const override { return false; }
    [[nodiscard]] bool spares_vectors() const override { return true; }

    void step(VectorOps& vectors, const Descent& descent, const Seat& seat) const override {
        const OptimizerStep whole = adam_->step_at(descent, seat);
        for (const Tensor& tensor : tensors_) {
            auto own = std::get<AdamStep>(part_of(whole, tensor.offset, tensor.length()));
            if (is_hidden(tensor)) {
                step_matrix(vectors, own.descent, own.mean, tensor.shape[0], seat.slot);
            } else {
                own.descent.rate *= adam_share_;
                own.descent.decay = spares_vectors_ && tensor.shape.size() < 2 ? 0 : descent.decay;
                vectors.take_step(own);
            }
        }
    }

private:
    static bool is_hidden(const Tensor& tensor) { return tensor.shape.size() > 1 && !tensor.is_outermost; }

    /// Its momentum lies where Adam's mean would.
    void step_matrix(VectorOps& vectors, const Descent& descent, Batch mean, std::size_t rows, std::size_t slot) const {
        const std::size_t columns = mean.length / rows;
        const Group workers{0, mean.count, slot};
        Batch u = workers.borrow(directions_[0]).columns(0, mean.length);
        Batch next = workers.borrow(directions_[1]).columns(0, mean.length);
        vectors.form_update(
            {.gradient = descent.gradient, .residual = mean, .carry = momentum_, .gain = 1 - momentum_});
        vectors.combine(1 - momentum_, descent.gradient, momentum_, mean, u);
        vectors.sum_squares(u, workers.borrow(squares_));
        vectors.rescale(u, workers.borrow(squares_), {1, 1e-7F}, u);
        for (int iteration = 0; iteration < 5; ++iteration, std::swap(u, next)) {
            newton_schulz(vectors, u, rows, workers, next);
        }
        const float stretch = std::sqrt(std::max(1.0F, static_cast<float>(rows) / static_cast<float>(columns)));
        vectors.combine(1 - (descent.rate * descent.decay), descent.weights, -descent.rate * stretch, u,
                        descent.weights);
    }

    /// next = a·u + (b·A + c·A²)·u, with A = uuᵀ. A tall matrix takes the mirror image, so that A is the smaller
    /// square.
    void newton_schulz(VectorOps& vectors, ConstBatch u, std::size_t rows, Group workers, Batch next) const {
        const std::size_t columns = u.length / rows;
        const bool is_tall = rows > columns;
        const std::size_t side = std::min(rows, columns);
        const Batch square = workers.borrow(products_[0]).columns(0, side * side);
        const Batch polynomial = workers.borrow(products_[1]).columns(0, side * side);
        vectors.gemm({side, side, std::max(rows, columns), u, u, square, is_tall, !is_tall});
        vectors.copy(square, polynomial);
        vectors.gemm({side, side, side, square, square, polynomial, false, false, 2.0315F, -4.7750F});
        vectors.copy(u, next);
        vectors.gemm({.m = rows,
                      .n = columns,
                      .k = side,
                      .a = is_tall ? u : ConstBatch(polynomial),
                      .b = is_tall ? ConstBatch(polynomial) : u,
                      .c = next,
                      .beta = 3.4445F});
    }

    std::vector<Tensor> tensors_;
    std::unique_ptr<Optimizer> adam_;
    float momentum_;
    float adam_share_;
    bool spares_vectors_;
    Rows<double> squares_;
    std::array<Batch, 2> directions_;  // Each has a row for each slot.
    std::array<Batch, 2> products_;
};

const RegisteredOptimizer muon{
    {.name = "muon",
     .help = "Orthogonalizes the momentum of each hidden matrix. Vectors, embeddings and the output layer take AdamW.",
     .source = "Jordan et al. 2024",
     .options = {Option::real("momentum", 0.95, Range::below(0, 1), "β in m = βm + (1 − β)g."),
                 Option::real("adam_learning_rate", 0.001, Range::above(0, 1e6),
                              "AdamW's rate, under the same schedule."),
                 betas_option("[0.9, 0.95]"), epsilon_option(1e-8)},
     .presets = {{"optimizer.learning_rate", {0.02}}},
     .fixes = decoupled_decay},
    make_part<Muon>};

}  // namespace
}  // namespace gradwire
