#include "core/methods/reducers/robust_rule.h"

namespace gradwire {
namespace {

class GeometricMedian final : public RobustRule {
public:
    explicit GeometricMedian(const Context& context)
        : RobustRule(context),
          iterations_(context.settings.count("aggregation.iterations")),
          smoothing_(context.settings.real("aggregation.smoothing")) {}

private:
    void combine(ConstBatch updates, const Quorum* quorum, Batch weights, Batch aggregate) const override {
        backend_.vectors().fill(aggregate, 0);
        for (std::size_t iteration = 0; iteration < iterations_; ++iteration) {
            backend_.robust().weigh_inversely(squares_from(aggregate, updates), quorum, smoothing_, weights);
            backend_.vectors().fill(aggregate, 0);
            backend_.robust().add_weighted(updates, weights, aggregate);
        }
    }
    [[nodiscard]] Work work_per_value(double /*senders*/) const override {
        return {0, 8 * static_cast<double>(iterations_)};
    }

    std::size_t iterations_;
    double smoothing_;
};

const bool geometric_median = RobustRule::add(
    {.name = "geometric-median",
     .help = "Weiszfeld's steps from 0 towards the point with the least sum of distances to the updates.",
     .source = "Pillutla, Kakade and Harchaoui 2022",
     .options = {Option::integer("iterations", 3, Range::between(1, 1000), "How many steps."),
                 Option::real("smoothing", 0.1, Range::between(1e-30, 1e30),
                              "An update counts 1/max(distance, this), so among shorter ones it is the mean.")}},
    make_part<GeometricMedian>);

}  // namespace
}  // namespace gradwire
