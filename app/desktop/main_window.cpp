#include "app/desktop/main_window.h"

#include <QCoreApplication>
#include <QDropEvent>
#include <QMenuBar>
#include <QMimeData>
#include <QProgressBar>
#include <QPushButton>
#include <QScreen>
#include <QScrollArea>
#include <QScrollBar>
#include <QStatusBar>
#include <QTabBar>
#include <QTabWidget>

#include "app/desktop/advice_page.h"
#include "app/desktop/backend_picker.h"
#include "app/desktop/compare_page.h"
#include "app/desktop/data_page.h"
#include "app/desktop/design/design_page.h"
#include "app/desktop/inspect_page.h"
#include "app/desktop/lesson_page.h"
#include "app/desktop/round_page.h"
#include "app/desktop/run_page.h"
#include "app/desktop/scores_page.h"
#include "app/desktop/search_page.h"
#include "app/desktop/start_page.h"
#include "app/desktop/what_if_page.h"
#include "widgets/plain.h"
#include "widgets/theme.h"

namespace gradwire {
namespace {

constexpr int progress_steps = 1000;
constexpr int warning_lines_in_view = 4;
constexpr int remember_milliseconds = 3000;

}  // namespace

MainWindow::MainWindow(Path working_store, std::size_t threads, const std::string& backend)
    : working_store_(std::move(working_store)),
      backend_(new BackendPicker(backend, threads)),
      queue_(working_store_, [this] { return backend_->opener(); }),
      pages_(named(new QTabWidget, "Pages")),
      gallery_(new StartPage),
      design_(new DesignPage(backend_->follower())),
      compare_(new ComparePage([this](const QString& text) { warn(text); })),
      what_if_(new WhatIfPage([this](double target) { compare_->set_target(target); })),
      inspect_(new InspectPage(threads)),
      lessons_(new LessonPage(threads)),
      advice_(new AdvicePage(working_store_, backend_->follower(), [this] { return compare_->shown(); })),
      round_(new RoundPage(threads)),
      search_(
          new SearchPage(working_store_, *design_, backend_->follower(), [this](const QString& text) { warn(text); })),
      scores_(new ScoresPage(threads)),
      data_(new DataPage),
      banner_(new QWidget),
      warnings_(plain_label("warnings")),
      status_(plain_label("status")),
      progress_(named(new QProgressBar, "Progress")),
      exporter_([this](const QString& text) { warn(text); }) {
    resize(QSize(1280, 860).boundedTo(screen()->availableSize() - QSize(0, 40)));
    setAcceptDrops(true);
    build_body();
    build_file_menu();
    build_other_menus();
    connect_pages();
    connect_further_pages();
    recall();
    update_controls();
}

MainWindow::~MainWindow() {
    remember();
    // The pages outlive this object's own members.
    for (const QObject* sender : std::initializer_list<QObject*>{&queue_, pages_, design_, compare_}) {
        sender->disconnect(this);
    }
}

void MainWindow::build_body() {
    auto* dismiss = named(new QPushButton("Dismiss"), "Dismiss");
    connect(dismiss, &QPushButton::clicked, banner_, &QWidget::hide);
    warnings_->setStyleSheet("background: #FFF3CD; color: #4D3B00; padding: 4px");
    warnings_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    auto* banner_row = new QHBoxLayout(banner_);
    banner_row->setContentsMargins(6, 2, 6, 2);
    auto* scroll = named(new QScrollArea, "Warnings");
    scroll->setWidget(warnings_);
    scroll->setWidgetResizable(true);
    scroll->setFrameShape(QFrame::NoFrame);
    connect(scroll->verticalScrollBar(), &QScrollBar::rangeChanged, this,
            [scroll](int /*top*/, int bottom) { scroll->verticalScrollBar()->setValue(bottom); });
    banner_row->addWidget(scroll, 1);
    banner_row->addWidget(dismiss, 0, Qt::AlignTop);
    banner_->hide();

    pages_->setDocumentMode(true);
    pages_->addTab(gallery_, "Start");
    pages_->addTab(design_, "Design");
    pages_->addTab(new RunPage(queue_, backend_, qt(working_store_.string())), "Run");
    pages_->addTab(compare_, "Compare");
    pages_->addTab(what_if_, "What if");
    pages_->addTab(inspect_, "Inspect");
    pages_->addTab(lessons_, "Lessons");
    pages_->addTab(advice_, "Advice");
    pages_->addTab(round_, "Round");
    pages_->addTab(search_, "Search");
    pages_->addTab(scores_, "Scores");
    pages_->addTab(data_, "Data");
    auto* body = new QWidget;
    auto* layout = new QVBoxLayout(body);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->setSpacing(0);
    layout->addWidget(pages_, 1);
    layout->addWidget(banner_);
    setCentralWidget(body);
    status_->setWordWrap(false);
    status_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    progress_->setRange(0, progress_steps);
    progress_->setFixedSize(220, fontMetrics().height() + 2);
    statusBar()->addWidget(status_, 1);
    statusBar()->addPermanentWidget(progress_);
    QLabel* store = plain_label("shown store");
    store->setWordWrap(false);
    statusBar()->addPermanentWidget(store);
    connect(compare_, &ComparePage::shown_changed, this, [this, store] {
        store->setText(qt("Showing " + one_line(compare_->store().filename().string())).left(60));
    });
}

void MainWindow::connect_pages() {
    connect(gallery_, &StartPage::chosen, this, [this](const QString& file, bool runs) {
        if (open(file.toStdString()) && runs) {
            start();
        }
    });
    connect(backend_, &BackendPicker::currentIndexChanged, design_, &DesignPage::refresh);
    connect(design_, &DesignPage::changed, this, &MainWindow::update_controls);
    connect(&queue_, &RunQueue::changed, this, &MainWindow::update_controls);
    connect(&queue_, &RunQueue::logged, status_, &QLabel::setText);
    connect(&queue_, &RunQueue::warned, this, [this](const QString& text) {
        if (!text.startsWith("note: ")) {  // The Run page has those.
            warn(text);
        }
    });
    connect(&queue_, &RunQueue::queued, this, [this](const QString& name) {
        // Later jobs do not pull the user away from what they are comparing.
        if (std::exchange(awaits_own_start_, false) || compare_->experiment().isEmpty()) {
            attempt([&] { compare_->show_store(working_store_, name); });
            note_recent(working_store_);
        }
    });
    remember_timer_.setSingleShot(true);
    connect(&remember_timer_, &QTimer::timeout, this, &MainWindow::remember);
    connect(compare_, &ComparePage::shown_changed, this, &MainWindow::hand_on_runs);
    connect(pages_, &QTabWidget::currentChanged, this, &MainWindow::hand_on_runs);
    connect(compare_, &ComparePage::clone_wanted, this, [this](const RunRecord& run) {
        load_design(single_run_toml(run.experiment, run.variant, run.seed, run.settings), {});
    });
    connect(compare_, &ComparePage::inspection_wanted, this, [this](const RunRecord& run) {
        pages_->setCurrentWidget(inspect_);
        inspect_->inspect(run);
    });
    connect(compare_, &ComparePage::resumption_wanted, this, [this](const std::vector<RunRecord>& runs) {
        attempt([&] { queue_.add_stored(compare_->store(), runs); });
    });
    connect(lessons_, &LessonPage::presentation_wanted, present_, &QAction::trigger);
    connect(lessons_, &LessonPage::export_wanted, this, &MainWindow::export_lesson);
}

void MainWindow::connect_further_pages() {
    connect(compare_, &ComparePage::film_wanted, this, [this](const RunRecord& run) {
        pages_->setCurrentWidget(round_);
        round_->show_run(run);
    });
    connect(round_, &RoundPage::inspection_wanted, this, [this](const RunRecord& run, std::size_t round) {
        pages_->setCurrentWidget(inspect_);
        inspect_->inspect(run, round);
    });
    connect(round_, &RoundPage::export_wanted, this, &MainWindow::export_round);
    connect(scores_, &ScoresPage::export_wanted, this, &MainWindow::export_predictions);
    connect(search_, &SearchPage::winner_wanted, this,
            [this](const QString& document) { load_design(document.toStdString(), {}); });
    connect(data_, &DataPage::experiment_wanted, this, [this](const QString& document, DataPage::Use use) {
        if (load_design(document.toStdString(), {}) && use != DataPage::Use::edit) {
            use == DataPage::Use::train ? static_cast<void>(start()) : start_search();
        }
    });
}

void MainWindow::start_search() {
    pages_->setCurrentWidget(search_);
    search_->start();
}

void MainWindow::hand_on_runs() {
    if (pages_->currentWidget() == what_if_) {
        what_if_->show_runs(compare_->shown());
    } else if (pages_->currentWidget() == inspect_) {
        inspect_->show_runs(compare_->shown());
    } else if (pages_->currentWidget() == round_) {
        round_->show_runs(compare_->shown());
    } else if (pages_->currentWidget() == scores_) {
        scores_->show_runs(compare_->shown());
    }
}

bool MainWindow::show_page(const QString& title) {
    for (int page = 0; page < pages_->count(); ++page) {
        if (pages_->tabText(page).compare(QString(title).replace('-', ' '), Qt::CaseInsensitive) == 0) {
            pages_->setCurrentIndex(page);
            return true;
        }
    }
    return false;
}

void MainWindow::set_theme(const QString& name) {
    apply_theme(name);
    dark_->setChecked(name == "dark");
}

void MainWindow::present(bool on) {
    pages_->setCurrentWidget(lessons_);
    for (QWidget* frame :
         std::initializer_list<QWidget*>{menuBar(), statusBar(), pages_->tabBar(), pages_->cornerWidget()}) {
        frame->setVisible(!on);
    }
    setWindowState(on ? windowState() | Qt::WindowFullScreen : windowState() & ~Qt::WindowFullScreen);
    lessons_->use_large_type(on);
}

bool MainWindow::start() {
    banner_->hide();
    return attempt([&] {
        queue_.add(design_->document(), design_->file());
        awaits_own_start_ = true;
        pages_->setCurrentWidget(compare_);
    });
}

bool MainWindow::has_failed_job() const {
    return std::ranges::count(queue_.jobs(), RunQueue::State::failed, &RunQueue::Job::state) != 0;
}

void MainWindow::update_controls() {
    const RunQueue::Job* job = queue_.running();
    for (QAction* action : {pause_, step_, cancel_}) {
        action->setEnabled(job != nullptr);
    }
    pause_->setText(queue_.is_paused() ? "Res&ume" : "&Pause");
    progress_->setVisible(job != nullptr);
    if (job != nullptr) {
        progress_->setRange(0, job->fraction == 0 ? 0 : progress_steps);  // It moves even before the first round ends.
        progress_->setValue(static_cast<int>(job->fraction * progress_steps));
        status_->setText((queue_.is_paused() ? "Paused. " : "") + job->status);
    }
    setWindowTitle(qt(design_->file().filename().string()) + "[*] – gradwire");
    setWindowModified(design_->is_modified());
    if (!remember_timer_.isActive()) {  // So that a crash loses little.
        remember_timer_.start(remember_milliseconds);
    }
}

void MainWindow::closeEvent(QCloseEvent* event) {
    while (exporter_.is_busy()) {
        QCoreApplication::processEvents(QEventLoop::ExcludeUserInputEvents | QEventLoop::WaitForMoreEvents);
    }
    event->setAccepted(memory_lock_.isLocked() || may_drop_design());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (event->mimeData()->urls().value(0).isLocalFile()) {
        event->acceptProposedAction();
    }
}

void MainWindow::dropEvent(QDropEvent* event) { open(event->mimeData()->urls().value(0).toLocalFile().toStdString()); }

bool MainWindow::attempt(FunctionRef<void()> work) {
    try {
        work();
        return true;
    } catch (const std::exception& error) {
        warn(error.what());
        return false;
    }
}

QString MainWindow::warnings() const { return banner_->isHidden() ? QString() : warnings_->text(); }

void MainWindow::warn(const QString& text) {
    QStringList lines = banner_->isHidden() ? QStringList() : warnings_->text().split('\n');
    lines.append(text.simplified());
    lines.removeDuplicates();
    warnings_->setText(lines.join('\n'));
    banner_->setFixedHeight(
        std::clamp(warnings_->heightForWidth(width() - 140), 26, (warning_lines_in_view * fontMetrics().height()) + 8) +
        6);
    banner_->show();
}

}  // namespace gradwire
