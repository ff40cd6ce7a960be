#include "core/analysis/results/curves.h"

#include <algorithm>
#include <numeric>

namespace gradwire {
namespace {

Series series_or_rounds(const Store& store, RunId run, std::string_view metric) {
    Series series = store.series(run, metric == "round" ? "wall_seconds" : metric);
    for (auto& [round, value] : series) {
        value = metric == "round" ? static_cast<double>(round) : value;
    }
    return series;
}

double mean_of(const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

void Curve::add(const std::vector<double>& xs, const std::vector<double>& ys) {
    x.push_back(mean_of(xs));
    mean.push_back(mean_of(ys));
    low.push_back(std::ranges::min(ys));
    high.push_back(std::ranges::max(ys));
}

Curve read_curve(const Store& store, const RunGroup& group, std::string_view x, std::string_view y) {
    struct Seeds {
        std::vector<double> x;
        std::vector<double> y;
    };
    Curve curve{group.label};
    std::map<std::size_t, Seeds> by_round;
    for (const RunRecord& run : group.runs) {
        curve.diverged = curve.diverged || run.status == Status::diverged;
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
        curve.add(seeds.x, seeds.y);
    }
    return curve;
}

std::vector<std::string> model_assumptions(const std::vector<RunGroup>& groups) {
    std::map<std::string, std::vector<std::string>> labels_by_network;
    for (const RunGroup& group : groups) {
        labels_by_network[NetworkModel::describe(group.runs.front().settings)].push_back(group.label);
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
