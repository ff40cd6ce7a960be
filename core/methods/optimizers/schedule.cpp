#include "core/methods/optimizers/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/settings/catalog.h"

namespace gradwire {
namespace {

using Factor = std::function<double(std::size_t)>;
using RegisteredSchedule = Registered<schedules, Factor(const Settings& options, std::size_t rounds)>;

const RegisteredSchedule constant{{.name = "constant", .help = "Keeps the rate."},
                                  [](const Settings& /*options*/, std::size_t /*rounds*/) -> Factor {
                                      return [](std::size_t /*round*/) { return 1.0; };
                                  }};

Factor make_step(const Settings& options, std::size_t /*rounds*/) {
    return [milestones = options.list("rounds"), factor = options.real("factor")](std::size_t round) {
        const auto passed = [&](const Value& milestone) { return milestone.number() < static_cast<double>(round); };
        return std::pow(factor, static_cast<double>(std::ranges::count_if(milestones, passed)));
    };
}

const RegisteredSchedule step{
    {.name = "step",
     .help = "Multiplies the rate by a factor after each of some rounds.",
     .options =
         {Option::integer("rounds", {}, Range::between(1, 1e9), "The last round at each rate.").list("").required(),
          Option::real("factor", 0.1, Range::above(0, 1000), "What each step multiplies by.")}},
    make_step};

Factor make_cosine(const Settings& options, std::size_t rounds) {
    return [rounds, warmup = options.count("warmup"), floor = options.real("final_factor")](std::size_t round) {
        if (round <= warmup) {
            return 1.0;
        }
        const double done = static_cast<double>(round - warmup - 1) / static_cast<double>(rounds - warmup);
        // cos²(θ/2) is (1 + cos θ)/2 without the cancellation near the end.
        return floor + ((1 - floor) * std::pow(std::cos(std::numbers::pi / 2 * done), 2));
    };
}

const RegisteredSchedule cosine{
    {.name = "cosine",
     .help = "Lowers the rate along half a cosine, which ends one round after the run.",
     .options = {Option::real("final_factor", 0, Range::between(0, 1), "The share of the rate at which it ends.")}},
    make_cosine};

}  // namespace

Schedule::Schedule(const Settings& settings, std::size_t rounds)
    : base_rate_(has_proven_rate(settings) ? 1 : settings.real("optimizer.learning_rate")),
      warmup_(settings.count("optimizer.schedule.warmup")),
      factor_(RegisteredSchedule::factory(settings.text("optimizer.schedule.kind"))(
          settings.section("optimizer.schedule"), rounds)) {}

double Schedule::rate(std::size_t round) const {
    const double warming = round < warmup_ ? static_cast<double>(round) / static_cast<double>(warmup_) : 1;
    return std::max(base_rate_ * warming * factor_(round), 1e-30);
}

}  // namespace gradwire
