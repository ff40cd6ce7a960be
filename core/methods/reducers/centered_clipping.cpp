#include "core/methods/reducers/robust_rule.h"

namespace gradwire {
namespace {

class CenteredClipping final : public RobustRule {
public:
    explicit CenteredClipping(const Context& context)
        : RobustRule(context),
          radius_(context.settings.real("aggregation.radius")),
          centre_(context.memory.state("rule.centre", 1, context.length)),
          centre_weight_(context.memory.scratch(1, 1)),
          clipped_(kept_counter(context.memory, "rule.clipped")) {}

    void report(Metrics& metrics) const override {
        RobustRule::report(metrics);
        metrics["clipped_updates"] = static_cast<double>(backend_.download(clipped_).front());
    }

private:
    void combine(ConstBatch updates, const Quorum* quorum, Batch weights, Batch aggregate) const override {
        RobustOps& robust = backend_.robust();
        robust.weigh_clipped_mean(squares_from(centre_, updates), quorum, radius_, weights, centre_weight_, clipped_);
        backend_.vectors().fill(aggregate, 0);
        robust.add_weighted(centre_, centre_weight_, aggregate);
        robust.add_weighted(updates, weights, aggregate);
        backend_.vectors().copy(aggregate, centre_);
    }
    [[nodiscard]] Work work_per_value(double /*senders*/) const override { return {0, 8}; }

    double radius_;
    Batch centre_;
    Batch centre_weight_;
    Rows<std::uint64_t> clipped_;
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
