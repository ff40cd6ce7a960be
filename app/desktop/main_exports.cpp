#include <QFileDialog>
#include <QMenu>
#include <QTabWidget>

#include "app/desktop/compare_page.h"
#include "app/desktop/lesson_page.h"
#include "app/desktop/main_window.h"
#include "app/desktop/round_page.h"
#include "app/desktop/scores_page.h"
#include "app/desktop/style_dialog.h"
#include "widgets/figure.h"
#include "widgets/figure_file.h"
#include "widgets/film_view.h"
#include "widgets/plain.h"
#include "widgets/web_page.h"

// What the window writes for its user, away from its own thread.
namespace gradwire {

void MainWindow::build_export_menu(QMenu& menu) {
    menu.addAction("Export &figure…", QKeySequence("Ctrl+Shift+F"), this, &MainWindow::export_figure);
    menu.addAction("Figure st&yle…", QKeySequence("Ctrl+Shift+Y"), this, [this] {
        figure_style_ =
            ask_for_style(this,
                          result_page()->figure().content().panels.empty() ? nullptr : result_page()->figure_maker(),
                          figure_style_)
                .value_or(figure_style_);
    });
    menu.addAction("Export ta&ble…", QKeySequence("Ctrl+Shift+T"), this, &MainWindow::export_table);
    const auto with_runs = [this](const QString& title, const QString& name, const QString& filter, const auto& write) {
        const Shown shown = compare_->shown();
        if (shown.runs.empty()) {
            warn("The Compare page has no runs to export.");
        } else if (const auto place = ask_where(title, name, filter)) {
            export_to(*place, [shown, file = *place, write] { write(Store(shown.store), shown, file); });
        }
    };
    menu.addAction("Export &metrics…", this, [=] {
        with_runs(
            "Export every metric", "metrics.csv", "CSV (*.csv)",
            [](const Store& store, const Shown& shown, const Path& file) { export_metrics(store, shown.runs, file); });
    });
    menu.addAction("Export &report…", QKeySequence("Ctrl+Shift+R"), this, [=] {
        with_runs("Export a report", "report.html", "Web page (*.html)",
                  [](const Store& store, const Shown& shown, const Path& file) {
                      write_web_page(read_report(store, {shown.runs, shown.beaten}, shown.target), file);
                  });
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

void MainWindow::export_to(const Path& file, std::function<void()> write) {
    status_->setText(qt("Writing " + file.string() + "…"));
    exporter_.append([this, file, write = std::move(write)](const Worker::Job& job) {
        write();
        job.tell([this, file] { status_->setText(qt("Wrote " + file.string() + '.')); });
    });
}

void MainWindow::export_figure() {
    const Page* page = result_page();
    if (pages_->currentWidget() == round_) {
        export_round();
    } else if (page->figure().content().panels.empty()) {
        warn("There is no figure to export yet.");
    } else if (const auto make = page->figure_maker();
               const auto place =
                   ask_where("Export the figure", "figure.png", "PNG (*.png);;SVG (*.svg);;PDF (*.pdf)")) {
        export_to(*place, [make, style = figure_style_, file = *place] {
            write_file(file, render_figure(make(FigureStyle(style).band), style, figure_format(file)).toStdString());
        });
    }
}

void MainWindow::export_round() {
    const std::shared_ptr<const Film> film = round_->view().film();
    const double moment = round_->view().moment();
    if (!film) {
        warn("There is no round to export yet.");
    } else if (const auto place = ask_where("Export the round", "round.png", "PNG (*.png);;SVG (*.svg)")) {
        export_to(*place, [film, moment, font = font(), file = *place] {
            if (ending_of(file) != ".png" && ending_of(file) != ".svg") {
                throw InputError(Place{file.string()}, "the picture's name must end in .png or .svg.");
            }
            write_file(file, FilmPainter::rendered(*film, moment, font, ending_of(file).substr(1)).toStdString());
        });
    }
}

void MainWindow::export_table() {
    const Page* page = result_page();
    if (page->table().rows.empty()) {
        warn("This page has no table to export.");
    } else if (const auto place =
                   ask_where("Export the table", "table.md", "Markdown (*.md);;LaTeX (*.tex);;CSV (*.csv)")) {
        attempt([&, file = *place] {
            const std::string ending = ending_of(file);
            if (ending != ".md" && ending != ".tex" && ending != ".csv") {
                throw InputError(Place{file.string()}, "a table's name must end in .md, .tex or .csv.");
            }
            if (ending == ".tex") {
                write_file(file, page->paper_table().render(TableFormat::latex));
            } else {
                write_file(file, ending == ".csv" ? page->csv() : page->table().render(TableFormat::markdown));
            }
        });
    }
}

void MainWindow::export_predictions() {
    const std::shared_ptr<const std::string> csv = scores_->predictions();
    if (const auto place = ask_where("Export the predictions", "predictions.csv", "CSV (*.csv)")) {
        export_to(*place, [csv, file = *place] { write_file(file, *csv); });
    }
}

void MainWindow::export_lesson() {
    const std::optional<Report> report = lessons_->report();
    if (!report) {
        warn("The lesson is not computed yet.");
    } else if (const auto place = ask_where("Export the lesson", "lesson.html", "Web page (*.html)")) {
        export_to(*place, [page = *report, file = *place] { write_web_page(page, file); });
    }
}

}  // namespace gradwire
