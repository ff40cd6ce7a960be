#include <QFileDialog>
#include <QMenuBar>
#include <QMessageBox>
#include <QTabWidget>
#include <QToolBar>
#include <QUndoStack>

#include "app/desktop/compare_page.h"
#include "app/desktop/design/design_page.h"
#include "app/desktop/lesson_page.h"
#include "app/desktop/main_window.h"
#include "core/analysis/results/report.h"
#include "core/base/support/version.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/web_page.h"

// The window's menus, and the exports behind them.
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

void MainWindow::build_export_menu(QMenu& menu) {
    menu.addAction("Export &figure…", QKeySequence("Ctrl+Shift+F"), this, [this] {
        const Page* page = result_page();
        if (page->figure().content().panels.empty()) {
            warn("There is no figure to export yet.");
        } else if (const auto place =
                       ask_where("Export the figure", "figure.png", "PNG (*.png);;SVG (*.svg);;PDF (*.pdf)")) {
            attempt([&] { page->figure().save(*place, page->figure().natural_size()); });
        }
    });
    menu.addAction("Export ta&ble…", QKeySequence("Ctrl+Shift+T"), this, &MainWindow::export_table);
    const auto with_runs = [this](const QString& title, const QString& name, const QString& filter, const auto& write) {
        const Shown shown = compare_->shown();
        if (shown.runs.empty()) {
            warn("The Compare page has no runs to export.");
        } else if (const auto place = ask_where(title, name, filter)) {
            exporter_.append([shown, file = *place, write](const Worker::Job& job) {
                write(job, Store(shown.store), shown.runs, file);
            });
        }
    };
    menu.addAction("Export &metrics…", this, [=] {
        with_runs("Export every metric", "metrics.csv", "CSV (*.csv)",
                  [](const Worker::Job&, const Store& store, const std::vector<RunRecord>& runs, const Path& file) {
                      export_metrics(store, runs, file);
                  });
    });
    menu.addAction("Export &report…", QKeySequence("Ctrl+Shift+R"), this, [=, this] {
        with_runs("Export a report", "report.html", "Web page (*.html)",
                  [this, beaten = compare_->shown().beaten](const Worker::Job& job, const Store& store,
                                                            const std::vector<RunRecord>& runs, const Path& file) {
                      job.tell([this, report = read_report(store, {runs, beaten}), file] {
                          attempt([&] { write_web_page(report, file); });
                      });
                  });
    });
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
    pages_->setCornerWidget(bar);

    QMenu* view = menuBar()->addMenu("&View");
    for (int page = 0; page < pages_->count(); ++page) {
        addAction(view->addAction(pages_->tabText(page), QKeySequence(QString("Ctrl+%1").arg(page + 1)), this,
                                  [this, page] { pages_->setCurrentIndex(page); }));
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

Page* MainWindow::result_page() const {
    auto* page = dynamic_cast<Page*>(pages_->currentWidget());
    return page == nullptr ? compare_ : page;
}

std::optional<Path> MainWindow::ask_where(const QString& title, const QString& name, const QString& filter) {
    QFileDialog dialog(this, title, name, filter);
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(QFileInfo(name).suffix());
    connect(&dialog, &QFileDialog::filterSelected, &dialog,
            [&](const QString& chosen) { dialog.setDefaultSuffix(chosen.section("*.", -1).chopped(1)); });
    if (dialog.exec() != QDialog::Accepted) {
        return std::nullopt;
    }
    Path file = dialog.selectedFiles().front().toStdString();
    if (Store::is_ready(file)) {
        warn(qt(file.string() + " is a store, and was left as it is. Export to another file."));
        return std::nullopt;
    }
    return file;
}

void MainWindow::export_table() {
    const TextTable table = result_page()->table();
    if (table.rows.empty()) {
        warn("This page has no table to export.");
    } else if (const auto place =
                   ask_where("Export the table", "table.md", "Markdown (*.md);;LaTeX (*.tex);;CSV (*.csv)")) {
        attempt([&] {
            const std::map<std::string, TableFormat> formats{
                {".md", TableFormat::markdown}, {".tex", TableFormat::latex}, {".csv", TableFormat::csv}};
            const auto format = formats.find(lower_case(place->extension().string()));
            if (format == formats.end()) {
                throw InputError(Place{place->string()}, "a table's name must end in .md, .tex or .csv.");
            }
            write_file(*place,
                       format->second == TableFormat::csv ? result_page()->csv() : table.render(format->second));
        });
    }
}

void MainWindow::export_lesson() {
    const std::optional<Report> report = lessons_->report();
    if (!report) {
        warn("The lesson is not computed yet.");
    } else if (const auto place = ask_where("Export the lesson", "lesson.html", "Web page (*.html)")) {
        attempt([&] { write_web_page(*report, *place); });
    }
}

}  // namespace gradwire
