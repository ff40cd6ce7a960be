#include "core/analysis/lessons/lesson.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/inspection/inspection.h"
#include "core/analysis/results/comparison.h"
#include "core/analysis/results/figure_request.h"
#include "core/analysis/results/what_if.h"
#include "core/base/support/lists.h"
#include "core/base/support/stopwatch.h"
#include "core/runs/running/runner.h"

namespace gradwire {
namespace {

using Shades = FigureData::Field::Shades;

/// An objective of two weights, over the square that holds the panel's paths and the origin.
FigureData::Field objective_field(const RunRecord& run, const FigureData::Panel& panel) {
    constexpr std::size_t side = 140;
    double low = 0;
    double high = 0;
    for (const Curve& path : panel.curves) {
        for (std::size_t i = 0; i < path.x.size(); ++i) {
            low = std::min({low, path.x[i], path.mean[i]});
            high = std::max({high, path.x[i], path.mean[i]});
        }
    }
    const double margin = high > low ? 0.15 * (high - low) : 1;
    FigureData::Field field{
        side, side, {}, Shades::contours, {low - margin, high + margin}, {low - margin, high + margin}};
    const auto backend = make_reference_backend();
    RunMemory memory(*backend);
    Inputs none;
    const auto task = RegisteredTask::factory(run.settings.text("model.name"))({run.settings, run.seed, none, memory});
    task->start({});
    const auto at = [&](std::size_t step) {
        return static_cast<float>(std::lerp(field.x[0], field.x[1], static_cast<double>(step) / (side - 1)));
    };
    for (std::size_t cell = 0; cell < side * side; ++cell) {
        const std::array weights{at(cell % side), at(cell / side)};
        field.values.push_back(task->evaluate({weights.data(), 1, 2, 2}, 1, false).value_or(Metrics{})["train_loss"]);
    }
    return field;
}

FigureData lesson_figure(const Lesson& lesson, const Store& store, const std::vector<RunGroup>& groups) {
    const FigureRequest request{lesson.figure, lesson.xs, lesson.ys};
    if (lesson.figure == "what-if") {  // At a target that gives every variant a time.
        const WhatIf what_if(store, groups);
        return what_if.figure(what_if.common_target(), what_if.stored_wire(), request.band);
    }
    if (lesson.figure != "paths") {
        return make_figure(store, groups, request);
    }
    FigureData figure = read_figure(store, groups, {{"x1", "x2"}, {"round", "train_loss"}}, "none");
    FigureData::Panel& paths = figure.panels.front();
    if (std::ranges::any_of(paths.curves, [](const Curve& path) { return !path.x.empty(); })) {
        paths.field = objective_field(groups.front().runs.front(), paths);
        figure.caption = {"The bands are levels of the objective: the fainter, the lower."};
    }
    return figure;
}

class LessonListener final : public RunListener {
public:
    LessonListener(const Lesson& lesson, const Store& store, FunctionRef<void(const FigureData&)> so_far)
        : lesson_(lesson), store_(store), so_far_(so_far) {}

    /// With [select], the winners' further seeds are queued after the trials.
    void on_queued(const std::vector<RunRecord>& runs) override { runs_.insert(runs_.end(), runs.begin(), runs.end()); }
    void on_progress(const Progress& /*progress*/) override {
        if (since_figure_.seconds() > 0.25) {
            so_far_(figure());
            since_figure_.lap();
        }
    }

    /// As they now stand.
    [[nodiscard]] std::vector<RunRecord> runs() const {
        return SiftedRuns::of(transformed(runs_, [&](const RunRecord& run) { return store_.run(run.id); })).runs;
    }

    /// The store holds the runs of other choices too, so pens follow the variants' order instead.
    [[nodiscard]] FigureData figure() const {
        FigureData figure = lesson_figure(lesson_, store_, group_runs(runs()));
        figure.pens.clear();
        return figure;
    }

private:
    const Lesson& lesson_;
    const Store& store_;
    FunctionRef<void(const FigureData&)> so_far_;
    std::vector<RunRecord> runs_;
    Stopwatch since_figure_;
};

std::string measured_answer(const Lesson& lesson, const Comparison& comparison) {
    if (!lesson.question) {
        return "";
    }
    const MetricInfo& metric = metric_info(lesson.question->metric);
    const std::string name(metric.name);
    auto rows = filtered(comparison.rows(), [&](const Comparison::Row& row) {
        return row.metrics.contains(name) && row.count(Status::diverged) == 0;
    });
    if (rows.empty()) {
        return fmt::format("No variant has ended with a {}.", metric.title);
    }
    const double sign = is_better(name, 1, 0) ? -1 : 1;
    std::ranges::sort(
        rows, {}, [&](const Comparison::Row& row) { return std::pair(sign * row.metrics.at(name).mean, row.label); });
    const auto described = [&](const Comparison::Row& row) {
        return fmt::format("{} ({})", row.label, row.cell(name));
    };
    if (rows.size() == 1) {
        return fmt::format("By {}: {}. No other has one.", metric.title, described(rows[0]));
    }
    return fmt::format(
        "By {}: {}, {} {}.", metric.title, described(rows[0]),
        rows[0].metrics.at(name).ties_with(rows[1].metrics.at(name), metric.unit) ? "in a tie with" : "ahead of",
        described(rows[1]));
}

FigureData::Panel picture_panel(const std::string& title, std::vector<double> pixels) {
    const auto side = static_cast<std::size_t>(std::lround(std::sqrt(pixels.size())));
    if (side * side != pixels.size()) {
        throw InputError(R"(figure = "inputs" needs square images of one channel.)");
    }
    const auto last = static_cast<double>(side - 1);
    return {.x = FigureData::Axis::counting(""),
            .y = FigureData::Axis::counting(""),
            .title = title,
            .field = FigureData::Field{side, side, std::move(pixels), Shades::picture, {0, last}, {0, last}}};
}

double correlation(const std::vector<double>& a, const std::vector<double>& b) {
    std::array<double, 5> sums{};
    for (std::size_t i = 0; i < a.size(); ++i) {
        sums = {sums[0] + a[i], sums[1] + b[i], sums[2] + (a[i] * a[i]), sums[3] + (b[i] * b[i]),
                sums[4] + (a[i] * b[i])};
    }
    const auto n = static_cast<double>(a.size());
    return ((n * sums[4]) - (sums[0] * sums[1])) /
           std::sqrt(((n * sums[2]) - (sums[0] * sums[0])) * ((n * sums[3]) - (sums[1] * sums[1])));
}

}  // namespace

std::optional<LessonResult> LessonRunner::rebuild_inputs(const Experiment& experiment, const StopFlag& stop) {
    LessonResult result{{.caption = {"Each picture is rebuilt from the first sender's packet alone."}},
                        {{{"variant"}, {"its packets", true}, {"correlation with the true picture", true}}}};
    for (const Setup& setup : experiment.setups) {
        const std::optional<Inspection> inspection =
            inspect_round(setup.settings, experiment.seeds.front(), 1, inputs_, *backend_, stop, [](std::size_t) {});
        if (!inspection) {
            return std::nullopt;
        }
        const std::vector<double> rebuilt = rebuilt_input(*inspection, inspection->decoded);
        const std::size_t bytes = sum_of(inspection->packets, &Inspection::Packet::bytes);
        result.figure.panels.push_back(picture_panel(setup.label, rebuilt));
        result.table.rows.push_back(
            {setup.label, metric_text(static_cast<double>(bytes), Unit::bytes),
             fmt::format("{:.3f}", correlation(rebuilt, rebuilt_input(*inspection, inspection->wanted)))});
    }
    return result;
}

std::optional<LessonResult> LessonRunner::run(const Lesson& lesson, const Lesson::Choices& choices,
                                              const StopFlag& stop, FunctionRef<void(const FigureData&)> so_far) {
    const Experiment experiment = lesson.experiment(choices);
    Plan plan = make_plan(experiment, *backend_, Aim::run, std::move(inputs_));
    if (lesson.figure == "inputs") {
        inputs_ = std::move(plan.inputs);
        return rebuild_inputs(experiment, stop);
    }
    Store store(store_, Store::Open::or_create);
    LessonListener listener(lesson, store, so_far);
    const RunOutcome outcome = run_plan(plan, store, *backend_, {}, listener, stop);
    inputs_ = std::move(plan.inputs);
    if (outcome.interrupted) {
        return std::nullopt;
    }
    const Comparison comparison(store, listener.runs());
    if (lesson.figure == "what-if") {
        const WhatIf what_if(store, group_runs(listener.runs()));
        return LessonResult{listener.figure(), what_if.table(what_if.common_target(), what_if.stored_wire()),
                            measured_answer(lesson, comparison)};
    }
    LessonResult result{listener.figure(), {{{"variant"}}}, measured_answer(lesson, comparison)};
    std::vector<std::string> shown;
    for (const FigureData::Panel& panel : result.figure.panels) {
        for (const MetricInfo& metric : {panel.x.metric, panel.y.metric}) {
            if (metric.name != "round" && metric.name != "epoch" && std::ranges::count(shown, metric.name) == 0) {
                shown.emplace_back(metric.name);
                result.table.columns.push_back({std::string(metric.title), true});
            }
        }
    }
    for (const Comparison::Row& row : comparison.rows()) {
        std::vector<std::string>& cells = result.table.rows.emplace_back(std::vector{row.label});
        std::ranges::transform(shown, std::back_inserter(cells), [&](const std::string& metric) {
            return row.count(Status::diverged) != 0 ? "diverged" : row.cell(metric);
        });
    }
    return result;
}

}  // namespace gradwire
