#include <fmt/core.h>

#include <cmath>

#include "core/analysis/results/comparison.h"
#include "core/analysis/search/search.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

struct Finalist {
    const RunGroup* group;
    Spread quality;
    Spread seconds;  ///< Modelled: to the target if there is one, and else of the whole run. No seeds if one misses.
    double compute_share = 0;
};

std::vector<Finalist> finalists_among(const Store& store, const std::vector<RunGroup>& groups,
                                      const std::string& metric, std::optional<double> target) {
    std::vector<Finalist> all;
    for (const RunGroup& group : groups) {
        const auto finals = final_values(store, group);
        if (group.diverged() != 0 || !finals.contains(metric)) {
            continue;
        }
        std::vector<double> seconds = finals.at("modelled_seconds");
        const double share =
            Spread::of(finals.at("modelled_compute_seconds")).mean / std::max(Spread::of(seconds).mean, 1e-30);
        for (std::size_t seed = 0; seed < seconds.size() && target; ++seed) {
            seconds[seed] =
                store.on_reaching(group.runs[seed].id, metric, is_better(metric, 1, 0), *target, "modelled_seconds")
                    .value_or(NAN);
        }
        const Spread spread = Spread::of(seconds);
        all.push_back({&group, Spread::of(finals.at(metric)), std::isnan(spread.mean) ? Spread{} : spread, share});
    }
    return all;
}

std::string spread_text(const Spread& spread, Unit unit) {
    return metric_text(spread.mean, unit) + (spread.seeds > 1 ? " ± " + metric_text(spread.deviation, unit) : "");
}

/// Ranks the finalists by one measure, and says how clear the lead is.
class Race {
public:
    Race(const std::vector<Finalist>& finalists, const MetricInfo& metric, bool is_by_time)
        : metric_(metric), is_by_time_(is_by_time) {
        // Those that were dropped after one seed are out.
        const std::size_t most_seeds =
            std::ranges::max(finalists, {}, [](const Finalist& one) { return one.quality.seeds; }).quality.seeds;
        order_ = filtered(finalists, [&](const Finalist& one) {
            return one.quality.seeds == most_seeds && (!is_by_time || one.seconds.seeds != 0);
        });
        const double sign = !is_by_time && is_better(metric.name, 1, 0) ? -1 : 1;
        std::ranges::sort(order_, {},
                          [&](const Finalist& one) { return std::pair(sign * measure(one).mean, one.group); });
    }

    [[nodiscard]] bool empty() const { return order_.empty(); }

    /// Of those that cannot be told apart, the first that ties with the best by the other measure.
    [[nodiscard]] const RunGroup& pick() const {
        const auto other = [&](const Finalist& one) { return is_by_time_ ? one.quality : one.seconds; };
        const double sign = is_by_time_ && is_better(metric_.name, 1, 0) ? -1 : 1;
        const std::vector<Finalist> level = tied();
        const Spread best =
            other(std::ranges::min(level, {}, [&](const Finalist& one) { return sign * other(one).mean; }));
        return *std::ranges::find_if(level, [&](const Finalist& one) {
                    return other(one).ties_with(best, is_by_time_ ? metric_.unit : Unit::seconds);
                })->group;
    }

    [[nodiscard]] std::string sentence(const std::string& measure_name) const {
        const Finalist& first = order_.front();
        if (const std::vector<Finalist> level = tied(); level.size() > 1) {
            return fmt::format(
                "These cannot be told apart by {}: {}. The choice is {}, since none of them is clearly {}.",
                measure_name, labels_text(transformed(level, [&](const Finalist& one) { return described(one); })),
                pick().label, is_by_time_ ? "better at the end" : "faster in modelled time");
        }
        const std::string winner = fmt::format("The winner by {} is {}, on {}", measure_name, described(first),
                                               counted(first.quality.seeds, "seed"));
        if (order_.size() == 1) {
            return winner +
                   (is_by_time_ ? ". No other finalist gets there with every seed." : ". No other is left to compare.");
        }
        const Finalist& next = order_[1];
        const double gap = std::abs(first.quality.mean - next.quality.mean);
        const std::string lead =
            metric_.unit == Unit::fraction ? fmt::format("{:.2f} points", 100 * gap) : metric_text(gap, Unit::plain);
        return fmt::format("{}: {} {}.", winner,
                           is_by_time_ ? fmt::format("{:.2f} times as soon as", next.seconds.mean / first.seconds.mean)
                                       : lead + " ahead of",
                           described(next));
    }

private:
    [[nodiscard]] const Spread& measure(const Finalist& one) const { return is_by_time_ ? one.seconds : one.quality; }
    [[nodiscard]] Unit unit() const { return is_by_time_ ? Unit::seconds : metric_.unit; }
    [[nodiscard]] std::string described(const Finalist& one) const {
        return fmt::format("{} ({})", one.group->label, spread_text(measure(one), unit()));
    }

    /// Those that none of the better ones clearly beats.
    [[nodiscard]] std::vector<Finalist> tied() const {
        std::vector<Finalist> level;
        for (auto one = order_.begin(); one != order_.end(); ++one) {
            if (std::all_of(order_.begin(), one, [&](const Finalist& better) {
                    return measure(*one).ties_with(measure(better), unit()) ||
                           (is_by_time_ && one->seconds.mean - better.seconds.mean <=
                                               model_error(one->seconds.mean, one->compute_share * one->seconds.mean));
                })) {
                level.push_back(*one);
            }
        }
        return level;
    }

    const MetricInfo& metric_;
    bool is_by_time_;
    std::vector<Finalist> order_;
};

std::string winner_file(const RunGroup& winner, const SearchSpace& space) {
    const RunRecord& run = winner.runs.front();
    // A short trial stands for its contender at full length.
    const auto own = std::ranges::find_if(space.contenders, [&](const Contender& contender) {
        return contender.setup.variant == run.variant &&
               std::ranges::all_of(contender.setup.swept, [&](const std::string& key) {
                   return run.settings.has(key) &&
                          run.settings.value(key).toml() == contender.setup.settings.value(key).toml();
               });
    });
    std::string file = single_run_toml(space.name + " (search)", run.variant, run.seed,
                                       own == space.contenders.end() ? run.settings : own->setup.settings);
    const std::size_t line = file.find("\nseeds = ") + 1;
    return file.replace(line, file.find('\n', line) - line,
                        "seeds = " + Value{transformed(space.seeds, Value::whole)}.toml());
}

}  // namespace

SearchResult judge_search(const Store& store, const SearchSpace& space, std::vector<RunRecord> runs,
                          std::optional<double> target) {
    for (RunRecord& run : runs) {  // So that labels name the rates.
        run.candidacies = {{"", {"optimizer.learning_rate"}, true}};
    }
    const std::vector<RunGroup> groups = group_runs(runs);
    const MetricInfo& metric = metric_info(space.metric);
    const std::vector<Finalist> finalists = finalists_among(store, groups, space.metric, target);
    SearchResult result{.runs = runs, .target = target};
    if (finalists.empty()) {
        result.verdict = {"No run has finished, so there is no winner."};
        return result;
    }
    const std::string quality = quality_metric(runs.front().settings);
    std::vector<std::string> columns{"seeds", space.metric, quality, "bytes_total", "modelled_seconds"};
    columns.erase(std::ranges::unique(columns).begin(), columns.end());
    result.table = Comparison(store, runs, {.columns = columns}).table();
    result.table.notes = model_assumptions(groups);
    const Race by_time(finalists, metric, true);
    const bool is_by_time = target && !by_time.empty();
    const std::string goal = target ? fmt::format("{} {}", metric.title, metric_text(*target, metric.unit)) : "";
    if (target) {
        result.table.columns.push_back({"modelled to " + goal + " (s)", true});
        for (std::size_t row = 0; row < groups.size(); ++row) {
            const auto own = std::ranges::find(finalists, &groups[row], &Finalist::group);
            result.table.rows[row].push_back(own == finalists.end() || own->seconds.seeds == 0
                                                 ? "not reached"
                                                 : metric_text(own->seconds.mean, Unit::plain));
        }
    }
    if (target && !is_by_time) {
        result.verdict.push_back(fmt::format("No finalist reaches {} with every seed.", goal));
    }
    const Race race = is_by_time ? by_time : Race(finalists_among(store, groups, space.metric, {}), metric, false);
    result.verdict.push_back(race.sentence(is_by_time ? "modelled time to " + goal : std::string(metric.title)));
    result.winner = winner_file(race.pick(), space);
    return result;
}

}  // namespace gradwire
