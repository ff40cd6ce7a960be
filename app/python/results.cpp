#include "app/python/engine.h"
#include "core/analysis/results/comparison.h"
#include "core/analysis/results/figure_request.h"
#include "core/analysis/results/run_sheet.h"

namespace gradwire::python {
namespace {

using Ids = std::vector<RunId>;

std::vector<RunRecord> records_of(const Store& store, const Ids& ids) {
    std::map<RunId, RunRecord> all;
    for (RunRecord& run : runs_with_contests(store)) {
        const RunId id = run.id;
        all.emplace(id, std::move(run));
    }
    return transformed(ids, [&](RunId id) { return all.contains(id) ? all.at(id) : store.run(id); });
}

Ids select_ids(const std::string& file, const std::vector<std::string>& conditions, bool all_trials) {
    const std::vector<RunRecord> runs = select_runs(Store(file), conditions);
    return transformed(all_trials || names_runs(conditions) ? runs : SiftedRuns::of(runs).runs, &RunRecord::id);
}

std::string runs_json(const std::string& file, const Ids& ids) {
    const Store store(file);
    const std::vector<RunRecord> runs = records_of(store, ids);
    const std::map<RunId, std::string> labels = run_labels(runs);
    return to_json({transformed(runs,
                                [&](const RunRecord& run) {
                                    Value described = describe_run(run, store.last_metrics(run.id));
                                    std::get<Value::Table>(described.data).push_back({"label", {labels.at(run.id)}});
                                    return described;
                                })},
                   false);
}

using MetricsByRound = std::map<std::size_t, Metrics>;

std::vector<MetricsByRound> metrics_of(const std::string& file, const Ids& ids) {
    const Store store(file);
    return transformed(ids, [&](RunId id) {
        MetricsByRound rounds;
        store.for_each_metric(
            id, [&](std::size_t round, const std::string& name, double value) { rounds[round][name] = value; });
        return rounds;
    });
}

std::string table_of(const std::string& file, const Ids& ids, const std::string& format, std::optional<double> target,
                     const std::vector<std::string>& metrics, const std::vector<std::string>& notes) {
    const Store store(file);
    const Comparison comparison(store, records_of(store, ids), {target, metrics});
    if (format == "csv") {
        return comparison.csv();
    }
    const std::map<std::string, TableFormat> formats{{"text", TableFormat::text},
                                                     {"markdown", TableFormat::markdown},
                                                     {"latex", TableFormat::latex},
                                                     {"html", TableFormat::html}};
    TextTable table = comparison.table();
    table.notes.insert(table.notes.begin(), notes.begin(), notes.end());
    return table.render(formats.at(format));
}

nb::dict axis_of(const FigureData::Axis& axis) {
    constexpr std::array units{"plain", "fraction", "bytes", "seconds", "count", "bandwidth"};
    nb::dict described;
    described["title"] = axis.title.empty() ? std::string(axis.metric.title) : axis.title;
    described["unit"] = units.at(static_cast<std::size_t>(axis.metric.unit));
    described["logarithmic"] = axis.logarithmic;
    return described;
}

nb::dict figure_of(const std::string& file, const Ids& ids, const std::string& kind, const std::string& xs,
                   const std::string& ys, const std::string& log_axes, double smoothing) {
    const Store store(file);
    const FigureData figure = figure_of_runs(store, {records_of(store, ids)}, {kind, xs, ys, log_axes, smoothing});
    nb::list panels;
    for (const FigureData::Panel& panel : figure.panels) {
        nb::list curves;
        for (const Curve& curve : panel.curves) {
            curves.append(std::vector{curve.x, curve.mean, curve.low, curve.high});
        }
        nb::dict described;
        described["x"] = axis_of(panel.x);
        described["y"] = axis_of(panel.y);
        described["title"] = panel.title;
        described["has_lines"] = panel.style == FigureData::Panel::Style::lines;
        described["curves"] = curves;
        described["guide"] = std::vector{panel.guide.x, panel.guide.mean};
        panels.append(described);
    }
    nb::dict described;
    described["labels"] = figure.labels;
    described["caption"] = figure.caption;
    described["panels"] = panels;
    return described;
}

nb::dict weights_of(const std::string& file, RunId id) {
    nb::dict arrays;
    for (NamedArray& array : Store(file).weights(id)) {
        arrays[array.name.c_str()] = to_numpy(std::move(array.values)).attr("reshape")(array.shape);
    }
    return arrays;
}

}  // namespace

void bind_results(nb::module_& module) {
    const nb::call_guard<nb::gil_scoped_release> without_gil;
    module.def("select", select_ids, without_gil);
    module.def("runs", runs_json, without_gil);
    module.def("metrics", metrics_of, without_gil);
    module.def("table", table_of, nb::arg("db"), nb::arg("ids"), nb::arg("format"), nb::arg("target").none(),
               nb::arg("metrics"), nb::arg("notes"), without_gil);
    module.def("figure", figure_of);
    module.def("weights", weights_of);
}

}  // namespace gradwire::python
