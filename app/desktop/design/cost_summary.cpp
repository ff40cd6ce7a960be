#include "app/desktop/design/cost_summary.h"

#include <QEvent>
#include <QLocale>
#include <QPlainTextEdit>
#include <QVBoxLayout>
#include <set>

#include "app/desktop/design/tones.h"
#include "core/base/support/text.h"
#include "core/runs/running/runner.h"

namespace gradwire {
namespace {

/// `contests` names the contest of each setup.
std::string runs_text(const Experiment& experiment, const std::vector<std::string>& contests) {
    const std::size_t tried = experiment.tuning ? experiment.tuning->seeds : experiment.seeds.size();
    const std::size_t remaining = experiment.seeds.size() - tried;
    const std::size_t winners = std::set(contests.begin(), contests.end()).size();
    return counted(run_count(experiment, contests), "run") + " (" + counted(contests.size(), "setting") + " × " +
           counted(tried, "seed") +
           (remaining == 0 ? ")" : ", then " + counted(winners, "winner") + " × " + counted(remaining, "seed") + ')');
}

}  // namespace

CostSummary::CostSummary(std::function<BackendChoice()> open_backend, QWidget* parent)
    : QWidget(parent),
      open_backend_(std::move(open_backend)),
      line_(form_label("summary", this)),
      notes_(new QPlainTextEdit(this)) {
    line_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    notes_->setObjectName("notes");
    notes_->setAccessibleName("Notes");
    notes_->setReadOnly(true);
    notes_->hide();
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(notes_);
    layout->addWidget(line_);
    pause_.setSingleShot(true);
    pause_.setInterval(300);
    connect(&pause_, &QTimer::timeout, this, &CostSummary::start_counting);
    connect(this, &CostSummary::estimated, this, &CostSummary::finish_counting, Qt::QueuedConnection);
}

CostSummary::~CostSummary() {
    if (counting_.valid()) {
        counting_.wait();
    }
}

void CostSummary::show_experiment(Experiment experiment, const Path& file) {
    ++revision_;
    file_ = file;
    std::vector<std::string> contests;
    std::ranges::transform(experiment.setups, std::back_inserter(contests), [&](const Setup& setup) {
        return experiment.tuning.value_or(Tuning{}).contest_of(setup.variant, setup.settings, setup.swept);
    });
    show_estimate({runs_text(experiment, contests) + " · counting the memory…", experiment.notes});
    waiting_ = std::move(experiment);
    pause_.start();
}

void CostSummary::show_error(const QString& text) {
    ++revision_;
    waiting_.reset();
    has_error_ = true;
    line_->setText(text);
    show_notes({});
    recolor();
}

void CostSummary::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) {
        recolor();
    }
}

CostSummary::Estimate CostSummary::estimate(const Experiment& experiment,
                                            const std::function<BackendChoice()>& open_backend) {
    try {
        const BackendChoice choice = open_backend();
        const Plan plan = make_plan(experiment, *choice.backend, Aim::check);
        std::set<std::size_t> weights;
        std::size_t peak = 0;
        for (const PlannedRun& run : plan.runs) {
            weights.insert(run.parameters);
            peak = std::max(peak, run.memory_bytes);
        }
        const QString most = QLocale(QLocale::English).toString(static_cast<qulonglong>(*weights.rbegin()));
        Estimate found{runs_text(experiment, contest_names(plan)) + (weights.size() > 1 ? " · up to " : " · ") +
                           most.toStdString() + " weights · at most " + bytes_text(static_cast<double>(peak)) +
                           " of memory on the " + std::string(choice.backend->name()) + " backend",
                       experiment.notes};
        found.notes.insert(found.notes.end(), plan.notes.begin(), plan.notes.end());
        return found;
    } catch (const std::exception& error) {
        return {error.what(), {}, true};
    }
}

void CostSummary::start_counting() {
    if (!waiting_ || counting_.valid() || pause_.isActive()) {
        return;
    }
    counted_revision_ = revision_;
    counting_ = std::async(std::launch::async, [this, experiment = std::move(*waiting_)] {
        Estimate found = estimate(experiment, open_backend_);
        emit estimated(QPrivateSignal());
        return found;
    });
    waiting_.reset();
}

void CostSummary::finish_counting() {
    if (const Estimate found = counting_.get(); counted_revision_ == revision_) {
        show_estimate(found);
    }
    start_counting();
}

void CostSummary::show_estimate(const Estimate& estimate) {
    if (estimate.failed) {
        emit refused(estimate.text);
        return;
    }
    has_error_ = false;
    line_->setText(QString::fromStdString(estimate.text));
    show_notes(estimate.notes);
    recolor();
}

void CostSummary::show_notes(const std::vector<std::string>& notes) {
    QStringList lines;
    for (const std::string& note : notes) {
        const Remark remark = trace_remark(note, file_, nullptr);
        lines << (remark.line == 0 ? "Note: " : QString("Note on line %1: ").arg(remark.line)) +
                     QString::fromStdString(remark.text);
    }
    notes_->setPlainText(lines.join('\n'));
    notes_->setFixedHeight(std::min(3, static_cast<int>(lines.size())) * fontMetrics().lineSpacing() + 14);
    notes_->setVisible(!lines.empty());
}

void CostSummary::recolor() { tint(*line_, {QPalette::WindowText}, has_error_ ? error_color(palette()) : QColor()); }

}  // namespace gradwire
