#include <QFileDialog>
#include <QMenuBar>
#include <QMessageBox>
#include <QTabWidget>
#include <QToolBar>
#include <QUndoStack>

#include "app/desktop/design/design_page.h"
#include "app/desktop/main_window.h"
#include "core/base/support/version.h"
#include "widgets/plain.h"

// The window's menus.
namespace gradwire {
namespace {

constexpr const char* plot_help =
    "Wheel, + and −: zoom. Panels with the same x axis move together.\n"
    "Drag: move. Double click or 0: show everything.\n"
    "Pointer, ← and →: read the curves' values.\n\n"
    "In the table of runs, Space hides or shows a run, and Ctrl+F filters.";

}  // namespace

void MainWindow::build_file_menu() {
    const auto choose = [this](const QString& title, const QString& filter) {
        if (const QString file = QFileDialog::getOpenFileName(this, title, {}, filter); !file.isEmpty()) {
            open(file.toStdString());
        }
    };
    QMenu* file = menuBar()->addMenu("&File");
    file->addAction("&New experiment", QKeySequence::New, this, [this] { load_design("", {}); });
    file->addAction("Open &experiment…", QKeySequence("Ctrl+O"), this,
                    [=] { choose("Open an experiment", "Experiments (*.toml)"); });
    file->addAction("Open s&tore…", QKeySequence("Ctrl+Shift+O"), this,
                    [=] { choose("Open a store", "Stores (*.sqlite *.db);;All files (*)"); });
    file->addAction("Open &lesson…", this, [=] { choose("Open a lesson", "Lessons (*.md)"); });
    file->addSeparator();
    file->addAction("&Save experiment", QKeySequence("Ctrl+S"), this, [this] { save_design(false); });
    file->addAction("Save experiment &as…", QKeySequence("Ctrl+Shift+S"), this, [this] { save_design(true); });
    file->addSeparator();
    build_export_menu(*file);
    file->addSeparator();
    file->addAction("&Quit", QKeySequence("Ctrl+Q"), this, &QWidget::close);
}

void MainWindow::build_other_menus() {
    QMenu* edit = menuBar()->addMenu("&Edit");
    for (const auto& [action, keys] :
         {std::pair(design_->history().createUndoAction(this, "&Undo"), QKeySequence::Undo),
          std::pair(design_->history().createRedoAction(this, "&Redo"), QKeySequence::Redo)}) {
        action->setShortcuts(keys);
        edit->addAction(action);
        connect(action, &QAction::triggered, this, [this] { pages_->setCurrentWidget(design_); });
    }

    QMenu* run = menuBar()->addMenu("&Run");
    start_ = run->addAction("&Start", QKeySequence("Ctrl+R"), this, &MainWindow::start);
    pause_ = run->addAction("&Pause", QKeySequence("Ctrl+P"), this, [this] { queue_.pause(!queue_.is_paused()); });
    step_ = run->addAction("&One round", QKeySequence("F10"), &queue_, &RunQueue::step);
    cancel_ = run->addAction("&Cancel", QKeySequence("Ctrl+."), this, [this] {
        queue_.cancel(static_cast<std::size_t>(queue_.running() - queue_.jobs().data()));
    });
    start_->setIconText("▶ Start");
    start_->setToolTip("Queue the experiment on the Design page (Ctrl+R)");
    cancel_->setToolTip("Stop with a checkpoint (Ctrl+.)");
    auto* bar = new QToolBar;
    bar->layout()->setContentsMargins(0, 0, 0, 0);
    bar->addActions(run->actions());
    run->addAction("Find the &best", QKeySequence("Ctrl+B"), this, &MainWindow::start_search);
    pages_->setCornerWidget(bar);

    QMenu* view = menuBar()->addMenu("&View");
    for (int page = 0; page < pages_->count(); ++page) {
        addAction(view->addAction(
            pages_->tabText(page),
            QKeySequence(page < 10 ? QString("Ctrl+%1").arg((page + 1) % 10) : QString("Ctrl+Alt+%1").arg(page - 9)),
            this, [this, page] { pages_->setCurrentIndex(page); }));
    }
    view->addSeparator();
    dark_ = view->addAction("&Dark theme", this, [this](bool dark) {
        settings_.setValue("theme", dark ? "dark" : "light");
        set_theme(dark ? "dark" : "light");
    });
    present_ = view->addAction("&Present the lesson", QKeySequence("F11"), this, &MainWindow::present);
    dark_->setCheckable(true);
    present_->setCheckable(true);
    addAction(present_);  // Its key must work while the menus are hidden.
    QAction* leave = addAction("Leave the presentation", QKeySequence("Esc"), present_, &QAction::trigger);
    leave->setEnabled(false);
    connect(present_, &QAction::toggled, leave, &QAction::setEnabled);

    QMenu* help = menuBar()->addMenu("&Help");
    help->addAction("&Plots and tables", QKeySequence("F1"), this,
                    [this] { QMessageBox::information(this, "Plots and tables", plot_help); });
    help->addAction("&About", this, [this] {
        QMessageBox::about(this, "gradwire",
                           "gradwire " + qt(program_version()) + "\nFree software under the GPL, version 3 or later.");
    });
}

}  // namespace gradwire
