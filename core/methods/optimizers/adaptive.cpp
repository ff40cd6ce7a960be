#include <cmath>
#include <tuple>

#include "core/methods/optimizers/optimizer.h"

namespace gradwire {
namespace {

Option state_type_option() {
    return Option::choice("state_dtype", {"float32", "float16"}, "How the tables' state is stored.")
        .suggesting({{"fp16", "float16"}, {"fp32", "float32"}});
}

class Adam final : public Optimizer {
public:
    explicit Adam(const Context& context)
        : epsilon_(context.settings.single("optimizer.epsilon")),
          mean_(context.state("adam.mean")),
          square_(context.state("adam.square")),
          corrections_(2 * context.slot_count) {
        std::tie(beta1_, beta2_) = adam_betas(context.settings, "optimizer.betas");
    }

    [[nodiscard]] OptimizerStep step_for(const Descent& descent, std::size_t count) const override {
        const auto t = static_cast<double>(count);
        return AdamStep{.descent = descent,
                        .mean = mean_,
                        .square = square_,
                        .mean_rate = static_cast<float>(1 - beta1_),
                        .square_rate = static_cast<float>(1 - beta2_),
                        .mean_correction = static_cast<float>(1 / (1 - std::pow(beta1_, t))),
                        .square_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(beta2_, t))),
                        .epsilon = epsilon_};
    }
    [[nodiscard]] OptimizerStep step_at(const Descent& descent, const Seat& seat) const override {
        auto step = std::get<AdamStep>(Optimizer::step_at(descent, seat));
        if (!seat.counts.empty()) {
            const Batch corrections{&corrections_[2 * seat.slot], seat.counts.size(), 2, 2};
            for (std::size_t row = 0; row < corrections.count; ++row) {
                const auto own = std::get<AdamStep>(step_for(descent, seat.counts[row]));
                corrections[row][0] = own.mean_correction;
                corrections[row][1] = own.square_correction;
            }
            step.corrections = corrections;
        }
        return step;
    }
    [[nodiscard]] RowStep row_rule() const override {
        return {.rule = RowRule::adam, .outer_epsilon = epsilon_, .beta1 = beta1_, .beta2 = beta2_};
    }

private:
    double beta1_ = 0;
    double beta2_ = 0;
    float epsilon_;
    Batch mean_;
    Batch square_;
    mutable std::vector<float> corrections_;  // [slots, 2]
};

const RegisteredOptimizer adam{{.name = "adam",
                                .help = "Divides a running mean of the gradients by their root mean square.",
                                .source = "as torch.optim.Adam",
                                .options = {betas_option("[0.9, 0.999]"), epsilon_option(1e-8)},
                                .presets = {{"optimizer.learning_rate", {0.001}}},
                                .steps_rows = true},
                               make_adam};

const RegisteredOptimizer adamw{{.name = "adamw",
                                 .help = "Adam with plain weight decay.",
                                 .source = "as torch.optim.AdamW",
                                 .options = {betas_option("[0.9, 0.999]"), epsilon_option(1e-8)},
                                 .presets = {{"optimizer.learning_rate", {0.001}}, {"optimizer.weight_decay", {0.01}}},
                                 .fixes = decoupled_decay},
                                make_adam};

class Adagrad final : public Optimizer {
public:
    explicit Adagrad(const Context& context)
        : epsilon_(context.settings.single("optimizer.epsilon")), square_sum_(context.state("adagrad.square_sum")) {}

    [[nodiscard]] OptimizerStep step_for(const Descent& descent, std::size_t /*count*/) const override {
        return AdagradStep{descent, square_sum_, epsilon_};
    }
    [[nodiscard]] RowStep row_rule() const override { return {.rule = RowRule::adagrad, .outer_epsilon = epsilon_}; }

private:
    float epsilon_;
    Batch square_sum_;
};

const RegisteredOptimizer adagrad{{.name = "adagrad",
                                   .help = "Divides the gradient by the root of its summed squares.",
                                   .source = "as torch.optim.Adagrad",
                                   .options = {epsilon_option(1e-10)},
                                   .presets = {{"optimizer.learning_rate", {0.01}}},
                                   .steps_rows = true},
                                  make_part<Adagrad>};

// The same two rules. optimizer.semantics applies only to these, and keeps them to the touched rows.

const RegisteredOptimizer sparse_adam{
    {.name = "sparse-adam",
     .help = "Adam on the touched rows alone, in embedding mode.",
     .source = "as dgl.optim.SparseAdam or torch.optim.SparseAdam",
     .options = {betas_option("[0.9, 0.999]"), epsilon_option(1e-8), state_type_option()},
     .steps_rows = true},
    make_part<Adam>};

const RegisteredOptimizer sparse_adagrad{{.name = "sparse-adagrad",
                                          .help = "Adagrad on the touched rows alone, in embedding mode.",
                                          .source = "as dgl.optim.SparseAdagrad or torch.optim.Adagrad",
                                          .options = {epsilon_option(1e-10), state_type_option()},
                                          .steps_rows = true},
                                         make_part<Adagrad>};

}  // namespace

Option epsilon_option(double preset) {
    return Option::real("epsilon", preset, Range::between(1e-30, 1e6), "Added to the root in the denominator.");
}

Option betas_option(std::string_view preset) {
    return Option::real("betas", {}, Range::below(0, 1), "Decay rates of the mean and of the mean square.")
        .list(preset);
}

std::unique_ptr<Optimizer> make_adam(const Optimizer::Context& context) { return std::make_unique<Adam>(context); }

}  // namespace gradwire
