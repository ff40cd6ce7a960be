#include <cmath>

#include "core/analysis/advice/advice.h"

namespace gradwire {

FigureData Advice::figure() const {
    const Question& question = setting_.question;
    FigureData::Axis step_time = FigureData::Axis::plain("modelled step time", Unit::seconds);
    step_time.logarithmic = true;
    FigureData::Panel by_bandwidth{FigureData::Axis::plain("bandwidth", Unit::bandwidth), step_time};
    FigureData::Panel by_machines{FigureData::Axis::counting("machines"), step_time};
    FigureData::Panel by_error{{metric_info("accumulated_error"), true}, step_time};
    by_bandwidth.x.logarithmic = by_machines.x.logarithmic = true;
    by_bandwidth.x_mark = {question.bandwidth, "your cluster"};
    by_machines.x_mark = {static_cast<double>(question.machines), "your cluster"};
    by_error.style = FigureData::Panel::Style::points;
    by_error.y_mark = {baseline().seconds, "a step without compression"};

    FigureData figure{.caption = {subject()}};
    for (const Row& row : rows_) {
        figure.labels.push_back(row.candidate->label);
        // Every eighth pen has the colour of the first, which is for no compression alone.
        const auto number = static_cast<std::size_t>(row.candidate - evidence_.candidates.data());
        figure.pens.push_back(number == 0 ? 0 : number + ((number - 1) / 7));
        Curve& on_bandwidths = by_bandwidth.curves.emplace_back();
        for (int tenth = -20; tenth <= 20; ++tenth) {
            const double bandwidth = question.bandwidth * std::pow(10, tenth / 10.0);
            on_bandwidths.add({bandwidth}, {row.step.seconds(bandwidth)});
        }
        Curve& on_clusters = by_machines.curves.emplace_back();
        StepSetting other = setting_;
        for (other.question.machines = 2;
             other.question.machines * question.workers_per_machine <= most_advised_workers;
             other.question.machines *= 2) {
            on_clusters.add({static_cast<double>(other.question.machines)},
                            {StepModel(*row.candidate, other).seconds(question.bandwidth)});
        }
        Curve& point = by_error.curves.emplace_back();
        if (const double error = row.candidate->accumulated_error.value_or(0); error > 0 && std::isfinite(error)) {
            point.add({error}, {row.seconds});
        }
    }
    figure.panels = {by_bandwidth, by_machines};
    if (std::ranges::any_of(by_error.curves, [](const Curve& curve) { return !curve.x.empty(); })) {
        figure.panels.push_back(by_error);
        figure.caption.emplace_back("The line in the last panel is the step without compression.");
    }
    std::ranges::for_each(figure.panels, keep_drawable);
    return figure;
}

}  // namespace gradwire
