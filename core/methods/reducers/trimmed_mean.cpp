#include <cmath>

#include "core/methods/reducers/robust_rule.h"

namespace gradwire {
namespace {

template <Trim Ends>
class TrimmedMean final : public RobustRule {
public:
    explicit TrimmedMean(const Context& context)
        : RobustRule(context),
          workspace_(context.memory.scratch<std::byte>(1, backend_.robust().trimming_workspace(context.senders))) {}

private:
    void combine(ConstBatch updates, const Quorum* quorum, Batch /*weights*/, Batch aggregate) const override {
        backend_.robust().trimmed_mean(updates, quorum, Ends, aggregate, workspace_);
    }
    [[nodiscard]] Work work_per_value(double senders) const override { return {std::log2(senders), 4}; }

    Workspace workspace_;
};

const bool trimmed_mean = RobustRule::add({.name = "trimmed-mean",
                                           .help = "Of each coordinate, without its f least and its f greatest values.",
                                           .source = "Yin et al. 2018",
                                           .options = {RobustRule::tolerance_option()}},
                                          make_part<TrimmedMean<Trim::tolerated>>);

const bool median = RobustRule::add({.name = "median",
                                     .help = "Of each coordinate; of an even number, the mean of the middle two.",
                                     .source = "Yin et al. 2018"},
                                    make_part<TrimmedMean<Trim::minority>>);

}  // namespace
}  // namespace gradwire
