#include "core/methods/reducers/robust_rule.h"

namespace gradwire {
namespace {

template <bool TakesSeveral>
class Krum final : public RobustRule {
public:
    explicit Krum(const Context& context)
        : RobustRule(context, /*compares_pairs=*/true), scores_(context.memory.scratch<double>(1, context.senders)) {}

private:
    void combine(ConstBatch updates, const Quorum* quorum, Batch weights, Batch aggregate) const override {
        RobustOps& robust = backend_.robust();
        const PairSquares pairs = pair_squares(updates);
        in_parts(updates.count, rows_at_once(), [&](Group part) { robust.sum_nearest(pairs, quorum, part, scores_); });
        robust.weigh_least(scores_, quorum, TakesSeveral, weights);
        backend_.vectors().fill(aggregate, 0);
        robust.add_weighted(updates, weights, aggregate);
    }
    [[nodiscard]] Work work_per_value(double senders) const override {
        return {1.5 * senders, TakesSeveral ? 8.0 : 4.0};
    }

    Rows<double> scores_;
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
