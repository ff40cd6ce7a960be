#include "core/methods/reducers/robust_rule.h"

namespace gradwire {
namespace {

template <bool TakesSeveral>
class Krum final : public RobustRule {
public:
    explicit Krum(const Context& context) : RobustRule(context) {
        context.memory.expect(sizeof(double) * context.senders * context.senders);
    }

private:
    void combine(ConstBatch updates, std::size_t tolerated, Batch aggregate) const override {
        const std::size_t count = updates.count;
        const std::vector<double> squares = square_distances(updates);
        const std::vector<double> scores = transformed(indices_below(count), [&](std::size_t row) {
            const auto own = std::span(squares).subspan(row * count, count);  // Its own 0 is among the least.
            return sum_of(least_of(own, count - tolerated), [&](std::size_t other) { return own[other]; });
        });
        const std::size_t taken = TakesSeveral ? count - tolerated : 1;
        std::vector<double> weights(count);
        for (const std::size_t row : least_of(scores, taken)) {
            weights[row] = 1 / static_cast<double>(taken);
        }
        backend_.vectors().fill(aggregate, 0);
        add_weighted(updates, weights, aggregate);
    }
    [[nodiscard]] Work work_per_value(double senders) const override {
        return {1.5 * senders, TakesSeveral ? 8.0 : 4.0};
    }
};

const bool krum =
    RobustRule::add({.name = "krum",
                     .help = "The update with the least sum of squared distances to its N − f − 1 nearest others.",
                     .source = "Blanchard et al. 2017",
                     .options = {RobustRule::tolerance_option()}},
                    make_part<Krum<false>>);

const bool multi_krum = RobustRule::add({.name = "multi-krum",
                                         .help = "The mean of the N − f updates that are best by Krum's score.",
                                         .source = "Blanchard et al. 2017",
                                         .options = {RobustRule::tolerance_option()}},
                                        make_part<Krum<true>>);

}  // namespace
}  // namespace gradwire
