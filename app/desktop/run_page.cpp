#include "app/desktop/run_page.h"

#include <QHeaderView>
#include <QPlainTextEdit>
#include <QPushButton>

#include "app/desktop/backend_picker.h"
#include "app/desktop/run_queue.h"
#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {

RunPage::RunPage(RunQueue& queue, BackendPicker* backend, const QString& store)
    : queue_(queue),
      backend_(backend),
      jobs_(new TextTableView("Queue")),
      hint_(plain_label("queue hint",
                        "The queue is empty. Pick an experiment on the Start page, or design one and press Start.")),
      resume_(named(new QPushButton("Res&ume"), "Resume job")),
      cancel_(named(new QPushButton("&Cancel"), "Cancel job")),
      remove_(named(new QPushButton("Re&move"), "Remove job")) {
    QLabel* device = plain_label("device", "Looking for a device…");
    auto* log = named(new QPlainTextEdit, "Log");
    log->setReadOnly(true);
    log->setMaximumBlockCount(5000);
    log->setPlaceholderText("Finished runs, notes and warnings appear here.");
    jobs_->setSelectionMode(QAbstractItemView::SingleSelection);
    jobs_->horizontalHeader()->setStretchLastSection(true);

    auto* top = new QHBoxLayout;
    add_titled(top, "&Backend", backend);
    top->addWidget(device, 1);
    auto* buttons = new QHBoxLayout;
    for (const auto& [button, act] : {std::pair(resume_, &RunQueue::resume), std::pair(cancel_, &RunQueue::cancel),
                                      std::pair(remove_, &RunQueue::remove)}) {
        buttons->addWidget(button);
        connect(button, &QPushButton::clicked, this,
                [this, act = act] { std::invoke(act, queue_, static_cast<std::size_t>(jobs_->currentIndex().row())); });
    }
    buttons->addWidget(plain_label("store", "Runs are stored in " + store), 1);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(top);
    layout->addWidget(hint_);
    layout->addWidget(jobs_, 1);
    layout->addLayout(buttons);
    layout->addWidget(log, 1);

    connect(backend, &BackendPicker::described, device, &QLabel::setText);
    connect(&queue, &RunQueue::opened, device, &QLabel::setText);
    connect(&queue, &RunQueue::logged, log, &QPlainTextEdit::appendPlainText);
    connect(&queue, &RunQueue::warned, log, &QPlainTextEdit::appendPlainText);
    connect(&queue, &RunQueue::changed, this, &RunPage::refresh);
    connect(jobs_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &RunPage::refresh,
            Qt::QueuedConnection);
    refresh();
}

void RunPage::refresh() {
    using State = RunQueue::State;
    constexpr std::array states{"waiting", "running", "stopped", "done", "failed"};
    const std::vector<RunQueue::Job>& jobs = queue_.jobs();
    TextTable table{{{"experiment"}, {"state"}, {"done", true}, {"progress"}}};
    for (const RunQueue::Job& job : jobs) {
        const bool rests = job.state == State::running && queue_.is_paused();
        table.rows.push_back({job.name.toStdString(), rests ? "paused" : states.at(static_cast<std::size_t>(job.state)),
                              std::to_string(static_cast<int>(100 * job.fraction)) + '%', job.status.toStdString()});
    }
    jobs_->display(table);
    if (!jobs_->currentIndex().isValid() && !jobs.empty()) {
        jobs_->selectRow(static_cast<int>(jobs.size()) - 1);
    }
    const State chosen =
        jobs.empty() ? State::done : jobs.at(static_cast<std::size_t>(jobs_->currentIndex().row())).state;
    resume_->setEnabled(chosen == State::stopped || chosen == State::failed ||
                        (chosen == State::running && queue_.is_paused()));
    cancel_->setEnabled(chosen == State::waiting || chosen == State::running);
    remove_->setEnabled(!jobs.empty() && chosen != State::running);
    hint_->setVisible(jobs.empty());
    backend_->setEnabled(queue_.running() == nullptr);
}

}  // namespace gradwire
