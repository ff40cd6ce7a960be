#include <fmt/core.h>

#include <QApplication>
#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QPushButton>
#include <QSlider>
#include <QTabWidget>
#include <QTableView>
#include <QTemporaryDir>

#include "app/desktop/main_window.h"
#include "app/desktop/page.h"
#include "core/base/support/stopwatch.h"
#include "core/runs/experiment/experiment.h"
#include "core/runs/store/store.h"
#include "widgets/figure.h"

// How long the window takes to show a first curve, to open a store of 10 million points, and to redraw 100 curves; and
// how long each action blocks it.
namespace {

using namespace gradwire;

/// 100 settings × 10 seeds, each with 20 metrics at 500 rounds.
void fill_store(const Path& file) {
    std::vector<RunRecord> runs;
    for (int setting = 1; setting <= 100; ++setting) {
        const Settings settings =
            parse_experiment(fmt::format("optimizer.learning_rate = {}e-3", setting), "bench.toml")
                .setups.front()
                .settings;
        for (std::uint64_t seed = 1; seed <= 10; ++seed) {
            runs.push_back({0, "bench", "base", seed, std::to_string(setting), settings, 500});
        }
    }
    Store(file, Store::Open::or_create).enqueue(runs);
    const Database database(file, false);
    database.script(
        "PRAGMA synchronous = OFF; UPDATE run SET status = 'finished'; CREATE TEMP TABLE known (name TEXT PRIMARY "
        "KEY)");
    for (const char* name : {"epoch",
                             "train_loss",
                             "test_loss",
                             "test_accuracy",
                             "bytes_up",
                             "bytes_down",
                             "bytes_total",
                             "recovery_error",
                             "accumulated_error",
                             "residual_norm",
                             "leakage",
                             "weight_norm",
                             "learning_rate",
                             "modelled_seconds",
                             "modelled_compute_seconds",
                             "modelled_encode_seconds",
                             "modelled_wire_seconds",
                             "wire_bytes",
                             "wire_latencies",
                             "wall_seconds"}) {
        database.execute("INSERT INTO known VALUES (?)", std::string_view(name));
    }
    database.script(
        "WITH RECURSIVE rounds (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rounds WHERE n < 500) INSERT INTO metric "
        "SELECT id, name, n, iif(name LIKE '%bytes%' OR name LIKE '%seconds', 1.0 * n * id, n / (n + 10.0 + id / 5) + "
        "random() / 1e21) "
        "FROM run CROSS JOIN known CROSS JOIN rounds");
}

/// For bench/sections.py.
void print_row(const std::string& what, double seconds, double target) {
    fmt::print("{}\t{}\t{}\n", what, seconds, target);
}

Figure& figure_in(const MainWindow& window) {
    return dynamic_cast<Page&>(*window.findChild<QTabWidget*>("Pages")->currentWidget()).figure();
}

void time_first_curve(const Path& store) {
    MainWindow window(store);
    window.show();
    const Stopwatch stopwatch;
    window.findChild<QPushButton*>("Run compression")->click();
    const FigureData& content = figure_in(window).content();
    while (Worker::any_is_busy() && (content.panels.empty() || content.panels[0].curves[0].x.size() < 2)) {
        QApplication::processEvents(QEventLoop::WaitForMoreEvents);
    }
    print_row("from a click in the gallery to a curve of two points", stopwatch.seconds(), 2);
}

void time_large_store(const Path& file, const QTemporaryDir& folder) {
    const Stopwatch opening;
    MainWindow window(folder.filePath("unused.sqlite").toStdString());
    window.resize(1920, 1080);
    window.show();
    window.open(file);
    while (Worker::any_is_busy()) {
        QApplication::processEvents(QEventLoop::WaitForMoreEvents);
    }
    Figure& figure = figure_in(window);
    figure.redraw();
    print_row(fmt::format("opening {} runs with 10 million points, until plots and summary are shown",
                          window.findChild<QTableView*>("Runs")->model()->rowCount()),
              opening.seconds(), 2);

    constexpr int repeats = 20;
    const Stopwatch redrawing;
    for (int repeat = 0; repeat < repeats; ++repeat) {
        figure.redraw();
    }
    print_row(fmt::format("redrawing {} panels of {} curves of {} points", figure.content().panels.size(),
                          figure.content().labels.size(), figure.content().panels[0].curves[0].x.size()),
              redrawing.seconds() / repeats, 0.05);
}

/// The longest that any event keeps the window, from `act` until all work is done.
double longest_block(FunctionRef<void()> act) {
    Stopwatch stopwatch;
    act();
    double longest = stopwatch.lap();
    QTimer ticks;
    QObject::connect(&ticks, &QTimer::timeout, [&] { longest = std::max(longest, stopwatch.lap()); });
    ticks.start(1);
    for (const Stopwatch settling; Worker::any_is_busy() || settling.seconds() < 0.3;) {
        QApplication::processEvents(QEventLoop::WaitForMoreEvents);
    }
    return longest;
}

void export_as(MainWindow& window, const char* keys, const QString& file) {
    QTimer::singleShot(200, &window, [file] {
        auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
        dialog->findChild<QLineEdit*>()->setText(file);
        static_cast<QDialog*>(dialog)->accept();
    });
    for (QAction* action : window.findChildren<QAction*>()) {
        if (action->shortcut() == QKeySequence(keys)) {
            QTimer::singleShot(0, action, &QAction::trigger);
        }
    }
}

void time_actions(const Path& file, const QTemporaryDir& folder) {
    Database(file, false).script("PRAGMA foreign_keys = ON; DELETE FROM run WHERE seed > 5");
    MainWindow window(folder.filePath("idle.sqlite").toStdString());
    window.resize(1920, 1080);
    window.show();
    longest_block([] {});
    const auto time = [](const char* what, FunctionRef<void()> act) {
        print_row(fmt::format("500 runs, the longest block in: {}", what), longest_block(act), 0.1);
    };
    const auto pick = [&](const char* name, int index) {
        auto* box = window.findChild<QComboBox*>(name);
        box->setCurrentIndex(index);
        emit box->activated(index);
    };
    time("opening the store", [&] { window.open(file); });
    auto* runs = window.findChild<QTableView*>("Runs");
    time("sorting", [&] { runs->sortByColumn(5, Qt::DescendingOrder); });
    time("hiding a run",
         [&] { runs->model()->setData(runs->model()->index(0, 0), Qt::Unchecked, Qt::CheckStateRole); });
    time("filtering", [&] { window.findChild<QLineEdit*>("Filter")->setText("base"); });
    time("the overview", [&] { pick("Show", 1); });
    time("the frontier", [&] { pick("Show", 3); });
    time("the heat map", [&] { pick("Show", 4); });
    time("linked plots", [&] { pick("Show", 0); });
    time("exporting a figure", [&] { export_as(window, "Ctrl+Shift+F", folder.filePath("figure.pdf")); });
    time("exporting a report", [&] { export_as(window, "Ctrl+Shift+R", folder.filePath("report.html")); });
    time("What if", [&] { window.show_page("What if"); });
    time("another bandwidth",
         [&] { window.findChild<QSlider*>("Bandwidth")->triggerAction(QSlider::SliderPageStepSub); });
    for (const char* page : {"Inspect", "Round", "Scores", "Compare"}) {
        time(page, [&] { window.show_page(page); });
    }
}

}  // namespace

int main(int argc, char** argv) {
    qputenv("QT_QPA_PLATFORM", qgetenv("QT_QPA_PLATFORM").isEmpty() ? "offscreen" : qgetenv("QT_QPA_PLATFORM"));
    const QApplication application(argc, argv);
    const QTemporaryDir folder;
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, folder.path());
    const Path file = folder.filePath("bench.sqlite").toStdString();
    time_first_curve(folder.filePath("first.sqlite").toStdString());
    fill_store(file);

    time_large_store(file, folder);
    time_actions(file, folder);
    return 0;
}
