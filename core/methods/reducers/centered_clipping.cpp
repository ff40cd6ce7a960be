#include "core/methods/reducers/robust_rule.h"

namespace gradwire {
namespace {

class CenteredClipping final : public RobustRule {
public:
    explicit CenteredClipping(const Context& context)
        : RobustRule(context),
          radius_(context.settings.real("aggregation.radius")),
          centre_(context.memory.state("rule.centre", 1, context.length)) {
        context.memory.keep_on_host("rule.clipped", std::span(&clipped_, 1));
    }

    void report(Metrics& metrics) const override {
        RobustRule::report(metrics);
        metrics["clipped_updates"] = static_cast<double>(clipped_);
    }

private:
    void combine(ConstBatch updates, std::size_t /*tolerated*/, Batch aggregate) const override {
        const std::vector<double> weights = transformed(distances_from(centre_, updates), [&](double distance) {
            clipped_ += distance > radius_ ? 1U : 0U;
            return (distance > radius_ ? radius_ / distance : 1) / static_cast<double>(updates.count);
        });
        backend_.vectors().add_rows(centre_,
                                    Target::sum(aggregate, static_cast<float>(1 - sum_of(weights, std::identity{}))));
        add_weighted(updates, weights, aggregate);
        backend_.vectors().copy(aggregate, centre_);
    }
    [[nodiscard]] Work work_per_value(double /*senders*/) const override { return {0, 8}; }

    double radius_;
    Batch centre_;
    mutable std::uint64_t clipped_ = 0;
};

const bool centered_clipping = RobustRule::add(
    {.name = "centered-clipping",
     .help = "v += the mean of u − v, each clipped to a radius. v is the last round's result.",
     .source = "Karimireddy, He and Jaggi 2021",
     .options = {Option::real("radius", 100, Range::between(1e-30, 1e30),
                              "About the honest updates' distance from v. Far above that, it is the mean.")},
     .known_as = {{"centred-clipping", ""}}},
    make_part<CenteredClipping>);

}  // namespace
}  // namespace gradwire
