#include "core/analysis/results/figure_request.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/analysis/results/what_if.h"
#include "core/base/support/lists.h"
#include "core/runs/choice/quality.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

Curve pareto_line(std::vector<Curve> points, const std::string& metric) {
    std::erase_if(points, [](const Curve& point) { return point.x.empty() || point.diverged; });
    std::ranges::sort(points, [&](const Curve& a, const Curve& b) {
        return a.x[0] != b.x[0] ? a.x[0] < b.x[0] : is_better(metric, a.mean[0], b.mean[0]);
    });
    Curve line{"best for its cost"};
    for (const Curve& point : points) {
        if (line.x.empty() || is_better(metric, point.mean[0], line.mean.back())) {
            line.add(point.x, point.mean);
        }
    }
    return line;
}

/// The key that takes the most values within one variant; empty if nothing is swept.
std::string widest_sweep(const std::vector<RunGroup>& groups) {
    std::map<std::pair<std::string, std::string>, std::set<std::string>> values;
    for (const RunGroup& group : groups) {
        for (const auto& [key, value] : group.settings().values()) {
            values[{group.runs.front().variant, key}].insert(value.toml());
        }
    }
    const auto widest = std::ranges::max_element(values, {}, [](const auto& entry) { return entry.second.size(); });
    return widest == values.end() || widest->second.size() < 2 ? "" : widest->first.second;
}

std::size_t place_among(std::vector<std::string>& names, const std::string& name) {
    const auto place = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    if (place == names.size()) {
        names.push_back(name);
    }
    return place;
}

std::vector<std::string> sorted_values(const std::vector<RunGroup>& groups, const std::string& key) {
    std::set<std::pair<double, std::string>> values;
    for (const RunGroup& group : groups) {
        const Settings& settings = group.settings();
        if (settings.has(key)) {
            values.emplace(settings.value(key).is_number() ? settings.real(key) : 0, settings.text(key));
        }
    }
    return transformed(values, [](const auto& value) { return value.second; });
}

/// Where each group ended in `y` and in the cost `x`, and a line through those that no other beats in both.
FigureData frontier_figure(const Store& store, const std::vector<RunGroup>& groups, const std::string& x,
                           const std::string& y, Band band) {
    FigureData figure = read_figure(store, groups, {});
    FigureData::Panel panel{{metric_info(x)}, {metric_info(y)}, {}, "", FigureData::Panel::Style::points};
    for (const RunGroup& group : std::span(groups).first(figure.labels.size())) {
        Curve& point = panel.curves.emplace_back(Curve{group.label, group.diverged() != 0});
        if (const auto finals = final_values(store, group); finals.contains(x) && finals.contains(y)) {
            point.add(finals.at(x), finals.at(y), band);
        } else if (finals.contains(y) && !panel.y_mark) {
            panel.y_mark = {Spread::of(finals.at(y)).mean,
                            fmt::format("{}, which has no {}", group.label, panel.x.metric.title)};
        }
    }
    panel.x.logarithmic =
        std::ranges::all_of(panel.curves, [](const Curve& point) { return point.x.empty() || point.x[0] > 0; });
    panel.guide = pareto_line(panel.curves, y);
    figure.panels = {panel};
    figure.caption = x.starts_with("modelled") ? model_assumptions(groups) : std::vector<std::string>{};
    figure.caption.emplace_back("Finished runs: means over seeds, and bars " + band_text(band) +
                                ". The line joins those that no other beats in both.");
    return figure;
}

/// Each group's last `y`. The columns are the values of the setting that is swept furthest.
FigureData heat_map_figure(const Store& store, const std::vector<RunGroup>& groups, const std::string& y) {
    const std::string key = widest_sweep(groups);
    if (key.empty()) {
        throw InputError("a heat map needs a sweep, but no variant here has runs with several values of a setting.");
    }
    const MetricInfo& metric = metric_info(y);
    FigureData::Panel panel{
        FigureData::Axis::counting(key), FigureData::Axis::counting("variant"), {}, std::string(metric.title)};
    panel.x.categories = sorted_values(groups, key);
    std::map<std::pair<std::size_t, std::size_t>, const RunGroup*> cells;
    std::vector<RunRecord> untitled;  // A renamed setting stays in its variant's row.
    std::ranges::for_each(groups,
                          [&](const RunGroup& group) { std::ranges::copy(group.runs, std::back_inserter(untitled)); });
    std::ranges::for_each(untitled, [](RunRecord& run) { run.annotation = {}; });
    const std::vector<RunGroup> by_variant = group_runs(untitled);
    for (const RunGroup& group : by_variant) {
        const Settings& settings = group.settings();
        std::string row = group.label;
        if (const std::string own = settings.has(key) ? ", " + setting_label(key, settings.value(key)) : "";
            row.rfind(own) != std::string::npos) {
            row.erase(row.rfind(own), own.size());
        }
        cells[{place_among(panel.y.categories, row),
               place_among(panel.x.categories, settings.has(key) ? settings.text(key) : "none")}] = &group;
    }
    const std::size_t columns = panel.x.categories.size();
    const std::size_t rows = panel.y.categories.size();
    FigureData::Field field{columns,
                            rows,
                            std::vector(columns * rows, std::nan("")),
                            FigureData::Field::Shades::rising,
                            {0, static_cast<double>(columns - 1)},
                            {0, static_cast<double>(rows - 1)},
                            std::vector<std::string>(columns * rows),
                            metric.unit};
    for (const auto& [place, group] : cells) {
        const std::size_t cell = (place.first * columns) + place.second;
        if (group->diverged() != 0) {
            field.texts[cell] = "diverged";
        } else if (const auto finals = final_values(store, *group); finals.contains(y)) {
            field.values[cell] = Spread::of(finals.at(y)).mean;
            field.texts[cell] = metric_text(field.values[cell], metric.unit);
        }
    }
    panel.field = std::move(field);
    return {.panels = {panel}, .caption = {"At the last round, as means over the finished seeds."}};
}

}  // namespace

const std::vector<std::string>& figure_kinds() {
    static const std::vector<std::string> kinds{"curves", "linked", "frontier", "heat-map", "what-if", "winners"};
    return kinds;
}

bool has_sweep(const std::vector<RunGroup>& groups) { return !widest_sweep(groups).empty(); }

FigureData make_figure(const Store& store, const std::vector<RunGroup>& groups, const FigureRequest& request) {
    const std::string convergence = request.convergence.empty() ? convergence_metric(groups) : request.convergence;
    const auto one_metric = [](const std::string& typed, const std::string& usual) {
        return typed.empty() ? usual : std::string(metric_info(typed).name);
    };
    if (request.kind == "frontier") {
        return frontier_figure(store, groups, one_metric(request.xs, overview_panels(convergence, groups)[2].x),
                               one_metric(request.ys, convergence), request.band);
    }
    if (request.kind == "heat-map") {
        return heat_map_figure(store, groups, one_metric(request.ys, convergence));
    }
    if (request.kind == "what-if" || request.kind == "winners") {
        const WhatIf what_if(store, groups);
        const double target = request.target.value_or(what_if.usual_target());
        return request.kind == "winners" ? what_if.winner_map(target)
                                         : what_if.figure(target, what_if.stored_wire(), request.band);
    }
    std::vector<PanelAxes> panels = overview_panels(convergence, groups);
    if (request.kind == "linked") {
        const std::string x = one_metric(request.xs, "round");
        const std::string bytes = panels[3].y;
        const std::string along = x == "bytes_total" ? bytes : x;
        panels = {{along, one_metric(request.ys, convergence)},
                  {along, along == bytes ? "modelled_seconds" : bytes},
                  {along, panels[4].y}};
    } else if (!request.xs.empty() || !request.ys.empty()) {
        panels = chosen_panels(request.xs, request.ys.empty() ? convergence : request.ys, groups);
    }
    FigureData figure = read_figure(store, groups, panels, request.log_axes, request.band);
    smooth(figure, request.smoothing);
    return figure;
}

FigureData figure_of_runs(const Store& store, const SiftedRuns& sifted, const FigureRequest& request) {
    return make_figure(store, group_runs(request.kind == "heat-map" ? sifted.with_trials() : sifted.runs), request);
}

}  // namespace gradwire
