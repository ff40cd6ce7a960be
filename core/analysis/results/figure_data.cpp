#include "core/analysis/results/figure_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "core/base/support/lists.h"
#include "core/methods/link/channel.h"
#include "core/methods/part.h"
#include "core/models/tasks/batching.h"
#include "core/runs/choice/quality.h"

namespace gradwire {
namespace {

std::vector<std::string> metric_names(const std::string& list) {
    std::vector<std::string> names;
    std::istringstream items(list);
    for (std::string item; std::getline(items, item, ',');) {
        std::erase(item, ' ');
        names.emplace_back(metric_info(item).name);
    }
    return names;
}

bool spans_magnitudes(const std::vector<Curve>& curves, std::vector<double> Curve::* axis) {
    double low = std::numeric_limits<double>::infinity();
    double high = 0;
    for (const Curve& curve : curves) {
        for (const double value : curve.*axis) {
            low = value > 0 ? std::min(low, value) : low;
            high = std::max(high, value);
        }
    }
    return high > 25 * low;
}

FigureData::Panel read_panel(const Store& store, const std::vector<RunGroup>& groups, const PanelAxes& axes,
                             const std::string& log_axes, Band band) {
    FigureData::Panel panel{{metric_info(axes.x)}, {metric_info(axes.y)}};
    panel.curves =
        transformed(groups, [&](const RunGroup& group) { return read_curve(store, group, axes.x, axes.y, band); });
    const auto choose = [&](FigureData::Axis& axis, char letter, std::vector<double> Curve::* values) {
        axis.logarithmic = log_axes == "auto" ? axis.metric.spans_magnitudes && spans_magnitudes(panel.curves, values)
                                              : log_axes.find(letter) != std::string::npos;
    };
    choose(panel.x, 'x', &Curve::x);
    choose(panel.y, 'y', &Curve::mean);
    return panel;
}

/// Whether some group has the setting, with another value than `usual`.
bool departs(const std::vector<RunGroup>& groups, const std::string& key, std::string_view usual) {
    return std::ranges::any_of(
        groups, [&](const RunGroup& group) { return group.settings().has(key) && !group.settings().is(key, usual); });
}

bool shares_memory(const RunGroup& group) {
    const RunRecord& run = group.runs.front();
    return run.settings.is("embedding.exchange", "shared-memory") ||
           (run.settings.is("embedding.exchange", "auto") && (run.backend == "cpu" || run.backend == "reference"));
}

std::pair<const char*, const char*> telling_metrics(const std::vector<RunGroup>& groups) {
    if (departs(groups, "privacy.clip", "")) {
        return {"epsilon", "train_loss"};
    }
    if (departs(groups, "federated.buffer", "")) {
        return {"train_loss", "staleness"};
    }
    if (departs(groups, "model.l2", "")) {
        return {"gradient_norm_squared", "test_accuracy"};
    }
    if (!groups.empty() &&
        std::ranges::all_of(groups, [](const RunGroup& group) { return group.settings().has("method.graph"); })) {
        return {"train_loss", "consensus_distance"};
    }
    if (departs(groups, "aggregation.scheme", "plain")) {
        return {"recovery_error", "leakage"};
    }
    if (std::ranges::any_of(groups, [](const RunGroup& group) {
            return any_part(recipe_of(group.settings()), &Part::alters_training);
        })) {
        return {"train_loss", "modelled_compute_share"};
    }
    if (groups.empty() ||
        std::ranges::any_of(groups, [](const RunGroup& group) { return compresses(group.runs.front().settings); }) ||
        departs(groups, "network.intra_compressor", "none")) {
        return {"recovery_error", "accumulated_error"};
    }
    if (departs(groups, "embedding.values", "float32")) {
        return {"recovery_error", "reply_error"};
    }
    if (departs(groups, "embedding.values", "")) {
        return {"train_loss", departs(groups, "optimizer.state_dtype", "float32") ? "underflows" : "rows_touched"};
    }
    return {"train_loss", departs(groups, "federated.algorithm", "") ? "clients_reporting" : "weight_norm"};
}

}  // namespace

bool keep_drawable(FigureData::Panel& panel) {
    bool dropped = false;
    for (Curve& curve : panel.curves) {
        Curve kept{curve.label, curve.diverged};
        for (std::size_t i = 0; i < curve.x.size(); ++i) {
            if ((panel.x.logarithmic && curve.x[i] <= 0) || (panel.y.logarithmic && curve.mean[i] <= 0)) {
                dropped = true;
                continue;
            }
            kept.x.push_back(curve.x[i]);
            kept.mean.push_back(curve.mean[i]);
            kept.low.push_back(panel.y.logarithmic && curve.low[i] <= 0 ? curve.mean[i] : curve.low[i]);
            kept.high.push_back(curve.high[i]);
        }
        curve = std::move(kept);
    }
    return dropped;
}

void smooth(FigureData& figure, double weight) {
    if (weight == 0) {
        return;
    }
    for (FigureData::Panel& panel : figure.panels) {
        if (panel.y.metric.unit == Unit::bytes || panel.y.metric.unit == Unit::seconds) {
            continue;
        }
        for (Curve& curve : panel.curves) {
            for (std::vector<double>* values : {&curve.mean, &curve.low, &curve.high}) {
                double sum = 0;
                double total = 0;
                for (double& value : *values) {
                    sum = (weight * sum) + value;
                    total = (weight * total) + 1;
                    value = sum / total;
                }
            }
        }
    }
    figure.caption.push_back(fmt::format("Smoothed with a weight of {:g}.", weight));
}

std::string convergence_metric(const std::vector<RunGroup>& groups) {
    return groups.empty() ? "test_accuracy" : quality_metrics(first_runs(groups)).front();
}

std::vector<PanelAxes> overview_panels(const std::string& convergence, const std::vector<RunGroup>& groups) {
    const auto [first, second] = telling_metrics(groups);
    const bool stays_inside = !groups.empty() && std::ranges::all_of(groups, shares_memory);
    const char* bytes = stays_inside ? "bytes_intra" : "bytes_total";
    const bool are_texts = !groups.empty() && std::ranges::all_of(groups, [](const RunGroup& group) {
        return reads_text(group.settings());
    });
    return {{are_texts ? "tokens" : "round", convergence},
            {"modelled_seconds", convergence},
            {convergence == "suboptimality" ? "bits_per_worker" : bytes, convergence},
            {"round", bytes},
            {"round", first},
            {"round", second}};
}

std::vector<PanelAxes> chosen_panels(const std::string& xs, const std::string& ys,
                                     const std::vector<RunGroup>& groups) {
    if (xs.empty() && ys.empty()) {
        return overview_panels(convergence_metric(groups), groups);
    }
    const std::vector<std::string> x = metric_names(xs.empty() ? "round" : xs);
    const std::vector<std::string> y = metric_names(ys.empty() ? convergence_metric(groups) : ys);
    const std::size_t count = std::max(x.size(), y.size());
    if ((x.size() != y.size() && std::min(x.size(), y.size()) != 1) || count > 12) {
        throw InputError(fmt::format("--x names {} metrics and --y {}. Give one, or one for each of up to 12 panels.",
                                     x.size(), y.size()));
    }
    return transformed(indices_below(count),
                       [&](std::size_t i) { return PanelAxes{x[i % x.size()], y[i % y.size()]}; });
}

std::string band_text(Band band) {
    constexpr std::array texts{"their range", "± their deviation", "± the standard error", "left out"};
    return texts.at(static_cast<std::size_t>(band));
}

FigureData read_figure(const Store& store, std::vector<RunGroup> groups, const std::vector<PanelAxes>& panels,
                       const std::string& log_axes, Band band) {
    FigureData figure;
    std::string reading_aid;
    if (groups.size() > most_curves) {
        reading_aid = fmt::format("The first {} of {} variants are shown. ", most_curves, groups.size());
        groups.resize(most_curves);
    }
    for (const RunGroup& group : groups) {
        figure.labels.push_back(group.label +
                                (group.diverged() == 0 ? "" : fmt::format(" ({} diverged)", group.diverged())));
    }
    figure.pens = pen_numbers(store, groups);
    bool dropped = false;
    bool modelled = false;
    for (const PanelAxes& axes : panels) {
        figure.panels.push_back(read_panel(store, groups, axes, log_axes, band));
        dropped = keep_drawable(figure.panels.back()) || dropped;
        modelled = modelled || axes.x.starts_with("modelled") || axes.y.starts_with("modelled");
    }
    if (std::ranges::any_of(groups, [](const RunGroup& group) { return group.runs.size() > 1; })) {
        reading_aid += "Lines are means over seeds, and bands " + band_text(band) + ". ";
    }
    reading_aid +=
        std::ranges::any_of(groups, &RunGroup::diverged) ? "A cross ends a variant with a diverged seed. " : "";
    if (std::ranges::any_of(groups, shares_memory) && std::ranges::any_of(panels, [](const PanelAxes& axes) {
            return axes.x == "bytes_total" || axes.y == "bytes_total";
        })) {
        reading_aid += "Shared memory puts no bytes on links; its own are bytes_intra. ";
    }
    reading_aid += dropped ? "Values of 0 are left off logarithmic axes." : "";
    if (modelled) {
        figure.caption = model_assumptions(groups);
    }
    if (!reading_aid.empty()) {
        figure.caption.push_back(reading_aid);
    }
    return figure;
}

}  // namespace gradwire
