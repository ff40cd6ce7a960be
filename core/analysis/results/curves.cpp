#include "core/analysis/results/curves.h"

#include <algorithm>
#include <cmath>

#include "core/runs/choice/quality.h"

namespace gradwire {
namespace {

Series series_or_rounds(const Store& store, RunId run, std::string_view metric) {
    Series series = store.series(run, metric == "round" ? "wall_seconds" : metric);
    for (auto& [round, value] : series) {
        value = metric == "round" ? static_cast<double>(round) : value;
    }
    return series;
}

}  // namespace

void Curve::add(const std::vector<double>& xs, const std::vector<double>& ys, Band band) {
    const Spread spread = Spread::of(ys);
    const double reach =
        band == Band::none ? 0 : spread.deviation / (band == Band::error ? std::sqrt(spread.seeds) : 1);
    x.push_back(Spread::of(xs).mean);
    mean.push_back(spread.mean);
    low.push_back(band == Band::range ? std::ranges::min(ys) : spread.mean - reach);
    high.push_back(band == Band::range ? std::ranges::max(ys) : spread.mean + reach);
}

Curve read_curve(const Store& store, const RunGroup& group, std::string_view x, std::string_view y, Band band) {
    struct Seeds {
        std::vector<double> x;
        std::vector<double> y;
    };
    Curve curve{group.label, group.diverged() != 0};
    std::map<std::size_t, Seeds> by_round;
    for (const RunRecord& run : group.runs) {
        const Series xs = x == "round" ? Series{} : store.series(run.id, x);
        for (const auto& [round, value] : series_or_rounds(store, run.id, y)) {
            if (const auto along = xs.find(round); along != xs.end() || x == "round") {
                Seeds& seeds = by_round[round];
                seeds.x.push_back(x == "round" ? static_cast<double>(round) : along->second);
                seeds.y.push_back(value);
            }
        }
    }
    // A run that extends a shorter one was evaluated in other rounds, and a mean must not jump between sets of seeds.
    const auto gains_seeds = [](const auto& point, const auto& next) {
        return point.second.y.size() < next.second.y.size();
    };
    if (std::ranges::adjacent_find(by_round, gains_seeds) != by_round.end()) {
        for (const RunRecord& run : group.runs) {
            const Series evaluated = store.series(run.id, "wall_seconds");
            std::erase_if(by_round, [&](const auto& point) {
                return !evaluated.contains(point.first) && evaluated.upper_bound(point.first) != evaluated.end();
            });
        }
    }
    for (const auto& [round, seeds] : by_round) {
        curve.add(seeds.x, seeds.y, band);
    }
    return curve;
}

std::map<std::string, std::vector<double>> final_values(const Store& store, const RunGroup& group) {
    std::map<std::string, std::vector<double>> finals;
    for (const RunRecord& run : group.runs) {
        for (const auto& [name, value] : run.status == Status::finished ? store.last_metrics(run.id) : Metrics{}) {
            finals[name].push_back(value);
        }
    }
    return finals;
}

std::vector<std::string> model_assumptions(const std::vector<RunGroup>& groups) {
    std::map<std::string, std::vector<std::string>> labels_by_network;
    for (const RunGroup& group : groups) {
        labels_by_network[NetworkModel::describe(group.settings())].push_back(group.label);
    }
    std::vector<std::string> lines;
    for (const auto& [network, labels] : labels_by_network) {
        const std::string others = labels.size() == 1 ? "" : " and " + std::to_string(labels.size() - 1) + " more";
        const std::string whose = labels_by_network.size() == 1 ? "" : " of " + labels.front() + others;
        lines.emplace_back("Modelled time").append(whose).append(": ").append(network).append(".");
    }
    return lines;
}

}  // namespace gradwire
