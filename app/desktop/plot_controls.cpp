#include "app/desktop/plot_controls.h"

#include <QComboBox>
#include <QSlider>

#include "widgets/plain.h"

namespace gradwire {
namespace {

QComboBox* choice_box(std::initializer_list<std::pair<const char*, const char*>> choices) {
    auto* box = new QComboBox;
    for (const auto& [title, value] : choices) {
        box->addItem(title, value);
    }
    return box;
}

std::string chosen_in(const QComboBox* box) { return box->currentData().toString().toStdString(); }

}  // namespace

PlotControls::PlotControls()
    : view_(choice_box({{"linked plots", "linked"},
                        {"overview", "overview"},
                        {"one metric", "one"},
                        {"frontier", "frontier"},
                        {"heat map", "heat-map"},
                        {"winner by network", "winners"}})),
      metric_(choice_box({{"automatic", ""}})),
      against_(choice_box(
          {{"rounds", "round"}, {"epochs", "epoch"}, {"bytes", "bytes_total"}, {"modelled time", "modelled_seconds"}})),
      scales_(choice_box({{"automatic", "auto"}, {"none", "none"}, {"x", "x"}, {"y", "y"}, {"both", "xy"}})),
      smoothing_(new QSlider(Qt::Horizontal)) {
    metric_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    metric_->setMinimumContentsLength(13);
    metric_->setMaxVisibleItems(30);
    smoothing_->setRange(0, 19);
    smoothing_->setMinimumWidth(60);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(0, 0, 0, 0);
    add_titled(row, "Sho&w", view_);
    add_titled(row, "&Metric", metric_);
    add_titled(row, "A&gainst", against_);
    add_titled(row, "&Log axes", scales_);
    add_titled(row, "&Smooth", smoothing_, 1);
    const auto update_all = [this] {
        const std::string view = chosen_in(view_);
        against_->setEnabled(view == "linked" || view == "one");
        scales_->setEnabled(view != "frontier" && view != "heat-map" && view != "winners");
        smoothing_->setEnabled(scales_->isEnabled());
        emit changed();
    };
    for (const QComboBox* box : {view_, metric_, against_, scales_}) {
        connect(box, &QComboBox::activated, this, update_all);
    }
    connect(smoothing_, &QSlider::valueChanged, this, update_all);
}

void PlotControls::offer(const std::set<std::string>& metrics) {
    if (metrics == offered_) {
        return;
    }
    offered_ = metrics;
    const QVariant chosen = metric_->currentData();
    metric_->clear();
    metric_->addItem("automatic", "");
    for (const MetricInfo& metric : known_metrics().subspan(2)) {
        if (metrics.contains(std::string(metric.name))) {
            metric_->addItem(qt(metric.title), qt(metric.name));
        }
    }
    metric_->setCurrentIndex(std::max(0, metric_->findData(chosen)));
}

FigureRequest PlotControls::request() const {
    const std::string view = chosen_in(view_);
    FigureRequest request{
        .log_axes = chosen_in(scales_), .smoothing = smoothing_->value() / 20.0, .convergence = chosen_in(metric_)};
    request.kind = view == "overview" || view == "one" ? "curves" : view;
    request.xs = against_->isEnabled() ? chosen_in(against_) : "";
    return request;
}

}  // namespace gradwire
