#include "app/desktop/inspect_page.h"

#include <QComboBox>
#include <QHeaderView>
#include <QProgressBar>
#include <QPushButton>
#include <QSpinBox>

#include "app/desktop/run_picker.h"
#include "core/analysis/inspection/inspection.h"
#include "core/base/support/stopwatch.h"
#include "core/methods/part.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {

InspectPage::InspectPage(std::size_t threads)
    : threads_(threads),
      run_(new RunPicker),
      round_(new QSpinBox),
      look_(named(new QPushButton("&Look"), "Look")),
      topic_(new QComboBox),
      tensor_(new QComboBox),
      progress_(named(new QProgressBar, "Rounds repeated")),
      parts_(new TextTableView("Parts of the round", 8)),
      figure_(new Figure),
      trainer_([this](const QString& text) {
          take(nullptr);
          figure_->say(text.toStdString());
      }) {
    for (QComboBox* box : {topic_, tensor_}) {
        box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
        box->setMinimumContentsLength(8);
    }
    round_->setRange(1, 10);
    round_->setValue(10);
    round_->setMinimumWidth(5 * fontMetrics().height());
    progress_->setFormat("Training again: round %v of %m");
    auto* row = new QHBoxLayout;
    add_titled(row, "R&un", run_, 3);
    add_titled(row, "R&ound", round_);
    row->addWidget(look_);
    add_titled(row, "&Topic", topic_, 1);
    add_titled(row, "Te&nsor", tensor_, 2);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(row);
    parts_->horizontalHeader()->setMaximumSectionSize(-1);
    layout->addWidget(parts_);
    layout->addWidget(progress_);
    layout->addWidget(figure_, 1);
    connect(look_, &QPushButton::clicked, this, &InspectPage::look);
    connect(run_, &QComboBox::activated, this, [this] {
        trainer_.cancel();
        take(nullptr);
    });
    connect(topic_, &QComboBox::activated, this, &InspectPage::draw);
    connect(tensor_, &QComboBox::activated, this, &InspectPage::draw);
    take(nullptr);
}

void InspectPage::show_runs(const Shown& shown) {
    if (run_->offer(shown.runs) && !run_->has(inspected_)) {
        trainer_.cancel();
        take(nullptr);
    }
    update_controls();
}

void InspectPage::inspect(const RunRecord& run, std::optional<std::size_t> round) {
    run_->choose(run);
    update_controls();
    round_->setValue(static_cast<int>(round.value_or(round_->value())));
    look();
}

void InspectPage::look() {
    const RunRecord run = *run_->chosen();
    inspected_ = run;
    progress_->setRange(0, round_->value());
    progress_->setValue(0);
    progress_->show();
    trainer_.replace([this, run, round = static_cast<std::size_t>(round_->value()),
                      subject = "Run " + run_->currentText().toStdString() + '.'](const Worker::Job& job) {
        Stopwatch since_progress;
        std::optional<Inspection> found = inspect_round(
            run.settings, run.seed, round, inputs_, *make_cpu_backend(threads_), job.stop(), [&](std::size_t reached) {
                if (since_progress.seconds() > 0.1) {
                    since_progress.lap();
                    job.tell([this, reached] { progress_->setValue(static_cast<int>(reached)); });
                }
            });
        if (found) {
            job.tell([this, subject, inspection = std::make_shared<const Inspection>(std::move(*found))] {
                subject_ = subject;
                take(inspection);
            });
        }
    });
}

void InspectPage::take(std::shared_ptr<const Inspection> inspection) {
    inspection_ = std::move(inspection);
    progress_->hide();
    const QString topic = topic_->currentText();
    const QString tensor = tensor_->currentText();
    topic_->clear();
    tensor_->clear();
    if (inspection_) {
        for (const Topic offered : topics_of(*inspection_)) {
            topic_->addItem(qt(topic_title(offered)), static_cast<int>(offered));
        }
        for (const Tensor& offered : inspection_->tensors) {
            tensor_->addItem(qt(offered.name + ' ' + shape_text(offered.shape)));
        }
        topic_->setCurrentIndex(std::max(0, topic_->findText(topic)));
        tensor_->setCurrentIndex(std::max(0, tensor_->findText(tensor)));
    }
    draw();
}

void InspectPage::draw() {
    update_controls();
    if (topic_->count() != 0) {
        FigureData figure = inspection_figure(*inspection_, static_cast<Topic>(topic_->currentData().toInt()),
                                              static_cast<std::size_t>(std::max(0, tensor_->currentIndex())));
        figure.caption.front().insert(0, subject_ + ' ');
        figure_->display(std::move(figure));
    } else if (inspection_) {
        figure_->say("Nobody sent anything in that round.");
    } else {
        figure_->say(
            run_->count() == 0
                ? "This page looks inside the runs of the Compare page. There are none yet."
                : "Choose a run and a round, and press Look. The run is trained again on the CPU up to that round.");
    }
}

void InspectPage::update_controls() {
    const RunRecord* run = run_->chosen();
    look_->setEnabled(run != nullptr);
    round_->setEnabled(run != nullptr);
    parts_->setVisible(run != nullptr);
    if (run != nullptr) {
        round_->setMaximum(static_cast<int>(run->rounds));
        parts_->display(recipe_table(run->settings));
    }
    topic_->setEnabled(topic_->count() != 0);
    tensor_->setEnabled(topic_->isEnabled() && topic_->currentData().toInt() == static_cast<int>(Topic::gradient));
}

}  // namespace gradwire
