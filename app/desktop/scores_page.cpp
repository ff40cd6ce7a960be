#include "app/desktop/scores_page.h"

#include <QProgressBar>
#include <QPushButton>

#include "app/desktop/run_picker.h"
#include "core/analysis/scores/scores.h"
#include "core/models/tasks/batching.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {

ScoresPage::ScoresPage(std::size_t threads)
    : threads_(threads),
      run_(new RunPicker),
      save_(named(new QPushButton("E&xport predictions…"), "Export predictions")),
      study_(named(new QPushButton("&Clients and baselines"), "Clients and baselines")),
      progress_(named(new QProgressBar, "Scoring")),
      words_(plain_label("scores")),
      figure_(new Figure),
      table_(new TextTableView("Scores", 12)),
      scorer_([this](const QString& text) { take({}, text); }) {
    study_->setToolTip(
        "The worst and the mean client of the federated runs. It trains one model on all data, and one for each "
        "client.");
    auto* row = new QHBoxLayout;
    add_titled(row, "R&un", run_, 1);
    row->addWidget(save_);
    row->addWidget(study_);
    progress_->setRange(0, 0);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(row);
    layout->addWidget(progress_);
    layout->addWidget(words_);
    layout->addWidget(table_, 1);
    layout->addWidget(figure_, 1);
    connect(run_, &QComboBox::activated, this, &ScoresPage::score_run);
    connect(study_, &QPushButton::clicked, this, &ScoresPage::study);
    connect(save_, &QPushButton::clicked, this, &ScoresPage::export_wanted);
    study_->setEnabled(false);
    score_run();
}

TextTable ScoresPage::table() const { return table_->content(); }

void ScoresPage::show_runs(const Shown& shown) {
    const RunRecord before = run_->chosen() == nullptr ? RunRecord{} : *run_->chosen();
    shown_ = {shown.store, filtered(shown.runs, [](const RunRecord& run) { return run.status == Status::finished; })};
    study_->setEnabled(std::ranges::any_of(shown_.runs, is_federated, &RunRecord::settings));
    if (run_->offer(shown_.runs) && !run_->has(before)) {
        score_run();
    }
}

void ScoresPage::score_run() {
    if (run_->chosen() == nullptr) {
        scorer_.cancel();
        take({}, "This page asks the finished classifiers of the Compare page. There are none yet.");
        return;
    }
    take({}, "Asking the model…");
    progress_->show();
    scorer_.replace([this, store = shown_.store, run = *run_->chosen()](const Worker::Job& job) {
        Inputs inputs;
        const Predictions made = predict(Store(store), run, inputs);
        job.tell([this, table = confusion_table(made), figure = confusion_figure(made), text = scores_text(made),
                  csv = std::make_shared<const std::string>(predictions_csv(made))] {
            take(table, qt(text), figure);
            predictions_ = csv;
            save_->setEnabled(true);
        });
    });
}

void ScoresPage::study() {
    take({}, "");
    progress_->show();
    scorer_.replace([this, shown = shown_](const Worker::Job& job) {
        const auto progress = [&](const std::string& text) { job.tell([this, text] { words_->setText(qt(text)); }); };
        if (const auto table =
                study_clients(Store(shown.store), shown.runs, *make_cpu_backend(threads_), job.stop(), progress)) {
            job.tell([this, table = *table] { take(table, qt(join(table.notes, " "))); });
        }
    });
}

void ScoresPage::take(TextTable table, const QString& text, FigureData figure) {
    predictions_.reset();
    save_->setEnabled(false);
    progress_->hide();
    words_->setText(text);
    table_->setVisible(figure.panels.empty());
    figure_->setVisible(!figure.panels.empty());
    table_->display(std::move(table));
    figure_->display(std::move(figure));
}

}  // namespace gradwire
