#include "app/python/engine.h"
#include "core/analysis/results/comparison.h"
#include "core/analysis/results/figure_request.h"
#include "core/analysis/results/figure_style.h"
#include "core/analysis/results/run_sheet.h"
#include "core/analysis/scores/scores.h"
#include "core/base/support/text.h"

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
                     const std::vector<std::string>& metrics, const std::vector<std::string>& columns,
                     const std::vector<std::string>& notes) {
    const Store store(file);
    return Comparison(store, records_of(store, ids), {target, metrics, columns}).render(table_format(format), notes);
}

std::string figure_of(const std::string& file, const Ids& ids, const std::string& kind, const std::string& xs,
                      const std::string& ys, const std::string& log_axes, double smoothing,
                      std::optional<double> target, const FigureStyle::Texts& texts) {
    const Store store(file);
    const FigureStyle style(texts);
    FigureData figure =
        figure_of_runs(store, {records_of(store, ids)}, {kind, xs, ys, log_axes, smoothing, "", style.band, target});
    if (figure.panels.empty()) {
        throw InputError(join(figure.caption, " "));
    }
    style.apply(figure);
    return to_json(
        {Value::Table{
            {"figure", figure_value(figure)},
            {"inches", style.inches ? Value{Value::List{{style.inches->front()}, {style.inches->back()}}} : Value{}},
            {"font", {style.font}},
            {"font_size", style.font_size ? Value{*style.font_size} : Value{}}}},
        false);
}

/// The predictions and the confusion matrix, as CSV.
std::pair<std::string, std::string> predictions_of(const std::string& file, RunId id) {
    const Store store(file);
    Inputs inputs;
    const Predictions made = predict(store, store.run(id), inputs);
    return {predictions_csv(made), confusion_table(made).render(TableFormat::csv)};
}

std::string clients_of(const std::string& file, const Ids& ids, const std::string& format) {
    const Store store(file);
    return study_clients(store, records_of(store, ids), *make_cpu_backend(0), Engine::current().stop,
                         [](const std::string&) {})
        .value_or(TextTable{})
        .render(table_format(format));
}

/// For what may run a model, which Python's own threads must not.
template <class Result, class... Arguments>
auto on_engine(Result (*work)(Arguments...)) {
    return [work](Arguments... arguments) {
        Engine engine;
        Result result;
        engine.run([&] { result = work(arguments...); });
        return result;
    };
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
    module.def("table", on_engine(table_of), nb::arg("db"), nb::arg("ids"), nb::arg("format"), nb::arg("target").none(),
               nb::arg("metrics"), nb::arg("columns"), nb::arg("notes"));
    module.def("figure", figure_of, nb::arg("db"), nb::arg("ids"), nb::arg("kind"), nb::arg("x"), nb::arg("y"),
               nb::arg("log"), nb::arg("smooth"), nb::arg("target").none(), nb::arg("style"), without_gil);
    module.def("predictions", on_engine(predictions_of));
    module.def("clients", on_engine(clients_of));
    module.def("weights", weights_of);
}

}  // namespace gradwire::python
