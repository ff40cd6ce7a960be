#include "app/desktop/what_if_page.h"

#include <QDoubleSpinBox>
#include <QSlider>
#include <cmath>

#include "core/runs/choice/quality.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {
namespace {

constexpr int steps_a_decade = 100;

QSlider* decade_slider(int lowest, int highest) {
    auto* slider = new QSlider(Qt::Horizontal);
    slider->setRange(lowest * steps_a_decade, highest * steps_a_decade);
    slider->setSingleStep(steps_a_decade / 10);
    slider->setPageStep(steps_a_decade);
    return slider;
}

double amount_of(const QSlider* slider) { return std::pow(10, static_cast<double>(slider->value()) / steps_a_decade); }

void set_amount(QSlider* slider, double amount) {
    const QSignalBlocker quiet(slider);
    slider->setValue(amount <= 0 ? slider->minimum()
                                 : static_cast<int>(std::lround(std::log10(amount) * steps_a_decade)));
}

}  // namespace

WhatIfPage::WhatIfPage(std::function<void(double)> on_target)
    : bandwidth_(decade_slider(5, 12)),
      latency_(decade_slider(-6, 0)),
      bandwidth_text_(plain_label("bandwidth")),
      latency_text_(plain_label("latency")),
      target_(new QDoubleSpinBox),
      figure_(new Figure),
      table_(new TextTableView("Times")),
      notes_(plain_label("what-if notes")),
      reader_([this](const QString& text) { figure_->say(text.toStdString()); }),
      drawer_([this](const QString& text) { figure_->say(text.toStdString()); }) {
    auto* row = new QHBoxLayout;
    for (const auto& [title, slider, text] :
         {std::tuple("&Bandwidth", bandwidth_, bandwidth_text_), std::tuple("&Latency", latency_, latency_text_)}) {
        add_titled(row, title, slider, 1);
        text->setMinimumWidth(fontMetrics().horizontalAdvance("88.8 Mbit/s  "));
        row->addWidget(text);
        connect(slider, &QSlider::valueChanged, this, &WhatIfPage::draw);
    }
    add_titled(row, "&Target", target_);
    target_->setKeyboardTracking(false);
    connect(target_, &QDoubleSpinBox::valueChanged, this, [this, tell = std::move(on_target)](double value) {
        tell(value * target_unit());
        draw();
    });
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(row);
    layout->addWidget(figure_, 1);
    layout->addWidget(table_);
    layout->addWidget(notes_);
    draw();
}

TextTable WhatIfPage::table() const { return table_->content(); }

std::function<FigureData(Band)> WhatIfPage::figure_maker() const {
    return [runs = runs_, target = target_->value() * target_unit(),
            wire = LinkSpeed{amount_of(bandwidth_), amount_of(latency_)}](Band band) {
        return runs->figure(target, wire, band);
    };
}

double WhatIfPage::target_unit() const { return runs_->metric().unit == Unit::fraction ? 0.01 : 1; }

void WhatIfPage::show_runs(const Shown& shown) {
    reader_.replace([this, shown](const Worker::Job& job) {
        const auto runs =
            shown.runs.empty() ? nullptr : std::make_shared<const WhatIf>(Store(shown.store), group_runs(shown.runs));
        const std::string subject = runs && !runs->empty() ? shown.store.string() + shown.runs.front().experiment : "";
        job.tell([this, runs, subject, target = shown.target] { take(runs, subject, target); });
    });
}

void WhatIfPage::take(std::shared_ptr<const WhatIf> runs, const std::string& subject, std::optional<double> target) {
    runs_ = std::move(runs);
    if (std::exchange(subject_, subject) != subject && runs_) {
        set_amount(bandwidth_, runs_->stored_wire().bandwidth);
        set_amount(latency_, runs_->stored_wire().latency);
    }
    if (runs_ && !target_->hasFocus()) {
        const QSignalBlocker quiet(target_);
        const bool is_share = runs_->metric().unit == Unit::fraction;
        const double scale = is_share ? 1e2 : 1e4;
        const double scaled = target.value_or(runs_->usual_target()) / target_unit() * scale;
        target_->setDecimals(is_share ? 2 : 4);
        target_->setRange(0, is_share ? 100 : 1e6);
        target_->setSingleStep(is_share ? 0.5 : 0.01);
        target_->setSuffix(is_share ? "%" : "");
        // Rounded toward what is easier to reach.
        target_->setValue(
            (is_better(runs_->metric().name, 1, 0) ? std::floor(scaled + 1e-6) : std::ceil(scaled - 1e-6)) / scale);
    }
    draw();
}

void WhatIfPage::draw() {
    const bool has_runs = runs_ && !runs_->empty();
    const LinkSpeed wire{amount_of(bandwidth_), amount_of(latency_)};
    for (QWidget* control : std::initializer_list<QWidget*>{bandwidth_, latency_, target_}) {
        control->setEnabled(has_runs);
    }
    bandwidth_text_->setText(has_runs ? qt(bandwidth_text(wire.bandwidth)) : "");
    latency_text_->setText(has_runs ? qt(seconds_text(wire.latency)) : "");
    table_->setVisible(has_runs);
    if (!has_runs) {
        drawer_.cancel();
        figure_->say(
            runs_ && !runs_->notes().empty()
                ? runs_->notes().front()
                : "This page puts the runs of the Compare page on another network. There are none with results yet.");
        show_table({});
        return;
    }
    drawer_.replace([this, runs = runs_, wire, target = target_->value() * target_unit()](const Worker::Job& job) {
        job.tell([this, figure = std::make_shared<FigureData>(runs->figure(target, wire)),
                  table = runs->table(target, wire)] {
            figure_->display(std::move(*figure));
            show_table(table);
        });
    });
}

void WhatIfPage::show_table(const TextTable& table) {
    table_->display(table);
    notes_->setText(qt(join(table.notes, " ")));
    notes_->setVisible(!table.notes.empty());
}

}  // namespace gradwire
