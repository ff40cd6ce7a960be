#include <cmath>

#include "core/methods/reducers/robust_rule.h"

namespace gradwire {
namespace {

class TrimmedMean : public RobustRule {
public:
    explicit TrimmedMean(const Context& context)
        : RobustRule(context),
          workspace_(context.memory.scratch<std::byte>(1, backend_.robust().trimming_workspace(context.senders))) {}

protected:
    void combine(ConstBatch updates, std::size_t tolerated, Batch aggregate) const override {
        backend_.robust().trimmed_mean(updates, tolerated, aggregate, workspace_);
    }
    [[nodiscard]] Work work_per_value(double senders) const override { return {std::log2(senders), 4}; }

private:
    Workspace workspace_;
};

class CoordinateMedian final : public TrimmedMean {
public:
    using TrimmedMean::TrimmedMean;

private:
    void combine(ConstBatch updates, std::size_t /*tolerated*/, Batch aggregate) const override {
        TrimmedMean::combine(updates, (updates.count - 1) / 2, aggregate);
    }
};

const bool trimmed_mean = RobustRule::add({.name = "trimmed-mean",
                                           .help = "Of each coordinate, without its f least and its f greatest values.",
                                           .source = "Yin et al. 2018",
                                           .options = {RobustRule::tolerance_option()}},
                                          make_part<TrimmedMean>);

const bool median = RobustRule::add({.name = "median",
                                     .help = "Of each coordinate; of an even number, the mean of the middle two.",
                                     .source = "Yin et al. 2018"},
                                    make_part<CoordinateMedian>);

}  // namespace
}  // namespace gradwire
