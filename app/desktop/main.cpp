#include <QApplication>
#include <QBuffer>
#include <QCommandLineParser>
#include <QIcon>
#include <QPainter>
#include <QSvgRenderer>
#include <QTemporaryDir>
#include <QTimer>
#include <algorithm>
#include <cstdio>

#include "app/desktop/main_window.h"
#include "core/analysis/results/comparison.h"
#include "core/analysis/results/figure_request.h"
#include "core/analysis/results/report.h"
#include "core/backend/choice.h"
#include "core/base/settings/catalog.h"
#include "core/base/support/stop.h"
#include "core/base/support/text.h"
#include "core/base/support/version.h"
#include "core/runs/experiment/experiment.h"
#include "widgets/figure_file.h"
#include "widgets/film_painter.h"
#include "widgets/web_page.h"

namespace gradwire {
namespace {

/// Servers and containers often have no runtime folder and no locale. Qt warns of that, but needs neither here.
void print_qt_message(QtMsgType /*type*/, const QMessageLogContext& /*context*/, const QString& message) {
    if (!message.startsWith("QStandardPaths:") && !message.startsWith("This plugin does not support") &&
        !message.startsWith("Detected locale")) {
        static_cast<void>(std::fprintf(stderr, "%s\n", qPrintable(message)));
    }
}

/// QIcon would need a plugin for this.
QIcon program_icon() {
    QPixmap picture(256, 256);
    picture.fill(Qt::transparent);
    QPainter painter(&picture);
    QSvgRenderer(QString::fromStdString(installation_folder() / "share/icons/hicolor/scalable/apps/gradwire.svg"))
        .render(&painter);
    painter.end();
    return {picture};
}

void write_figure(const QCommandLineParser& options, const Store& store, const SiftedRuns& runs) {
    const auto text = [&](const char* name) { return options.value(name).toStdString(); };
    FigureStyle::Texts texts;
    for (const QString& entry : options.values("look")) {
        texts[entry.section('=', 0, 0).toStdString()] = entry.section('=', 1).toStdString();
    }
    const FigureStyle style(texts);
    const FigureData content =
        figure_of_runs(store, runs,
                       {text("kind"), text("x"), text("y"), text("log"), options.value("smooth").toDouble(), "",
                        style.band, target_among(runs.runs, text("target"))});
    if (content.panels.empty()) {
        throw InputError(Place{store.path().string()}, join(content.caption, " "));
    }
    for (const FigureData::Panel& panel : content.panels) {
        // The other panels of an overview are still worth drawing.
        const bool is_needed = &panel == &content.panels.front() || !text("y").empty();
        if (is_needed && !panel.field &&
            std::ranges::all_of(panel.curves, [](const Curve& curve) { return curve.x.empty(); })) {
            throw InputError(Place{store.path().string()},
                             "these runs have no values of " + std::string(panel.y.metric.name) + " against " +
                                 std::string(text("kind") == "what-if" ? "wire_bytes" : panel.x.metric.name) +
                                 " to draw. `gradwire show RUN` lists what a run has.");
        }
    }
    write_file(text("figure"), render_figure(content, texts, figure_format(text("figure"))).toStdString());
    if (!style.has_caption && !content.caption.empty()) {
        write_file("-", join(transformed(content.caption, one_line), " ") + '\n');
    }
}

void write_round(const QCommandLineParser& options, const SiftedRuns& runs) {
    const Path file = options.value("figure").toStdString();
    if (figure_format(file) == "pdf") {
        throw InputError(Place{file.string()}, "a round's picture must end in .png or .svg.");
    }
    const RunRecord& run = runs.runs.front();
    Inputs inputs;
    const Film film = film_rounds({run.settings, run.seed, options.value("round").toULongLong(),
                                   usual_film_rounds(run.settings), run.inputs},
                                  inputs, *make_cpu_backend(0), false, [](std::size_t) {})
                          .value_or(Film{});
    write_file(
        file,
        FilmPainter::rendered(film, film.first_sending(), QApplication::font(), figure_format(file)).toStdString());
}

/// `gradwire plot` and `gradwire report` have sifted the runs already, and name them by their ids.
SiftedRuns runs_to_export(const QCommandLineParser& options, const Store& store) {
    const auto conditions_of = [&](const char* option, const std::string& prefix) {
        std::vector<std::string> conditions;
        for (const QString& condition : options.values(option)) {
            conditions.push_back(prefix + condition.toStdString());
        }
        return conditions;
    };
    const std::vector<std::string> conditions = conditions_of("where", "");
    std::vector<RunRecord> runs = select_runs(store, conditions);
    SiftedRuns sifted = names_runs(conditions) ? SiftedRuns{std::move(runs)} : SiftedRuns::of(std::move(runs));
    if (options.isSet("beaten")) {
        sifted.beaten = select_runs(store, conditions_of("beaten", "id="));
    }
    return sifted;
}

void export_store(const QCommandLineParser& options, const Path& file) {
    const Store store(file);
    const Path out = options.value(options.isSet("report") ? "report" : "figure").toStdString();
    check_export_target(out, store);
    const SiftedRuns runs = runs_to_export(options, store);
    if (options.isSet("report")) {
        Report report = read_report(store, runs, target_among(runs.runs, options.value("target").toStdString()));
        if (const std::string lead = options.value("lead").toStdString(); !lead.empty()) {
            report.parts.insert(report.parts.begin(), Report::Lead{lead});
        }
        write_web_page(report, out);
    } else {
        options.value("kind") == "round" ? write_round(options, runs) : write_figure(options, store, runs);
    }
}

/// Returns why the file was refused, if it was.
std::string set_up_window(const QCommandLineParser& options, const Path& file, MainWindow& window) {
    if (options.isSet("theme")) {
        if (options.value("theme") != "light" && options.value("theme") != "dark") {
            throw InputError("--theme must be light or dark.");
        }
        window.set_theme(options.value("theme"));
    }
    if (options.isSet("size")) {
        const QSize size(options.value("size").section('x', 0, 0).toInt(),
                         options.value("size").section('x', 1).toInt());
        if (size.isEmpty() || size.boundedTo({8000, 8000}) != size) {
            throw InputError("--size must be like 1280x720, and at most 8000x8000.");
        }
        window.resize(size);
    }
    if (options.isSet("start") && !file.empty() && !names_an_experiment(file)) {
        throw InputError(Place{file.string()}, "--start needs an experiment: a .toml file or a bundled name.");
    }
    window.show();
    const bool is_refused = (!file.empty() && !window.open(file)) || (options.isSet("start") && !window.start());
    std::string refusal = is_refused ? window.warnings().toStdString() : "";
    if (options.isSet("search") && !is_refused) {
        window.start_search();
    }
    if (options.isSet("page") && !window.show_page(options.value("page"))) {
        throw InputError(
            "--page must be start, design, run, compare, what-if, inspect, lessons, advice, round, search, scores or "
            "data.");
    }
    return refusal;
}

/// The picture is written in any case, because it shows the message.
void finish_screenshot(MainWindow& window, const Path& file, const std::string& refusal) {
    QBuffer picture;
    window.grab().save(&picture, "PNG");
    check_export_target(file);
    write_file(file, picture.data().toStdString());
    if (!refusal.empty()) {
        throw InputError(refusal);
    }
    if (window.has_failed_job()) {
        throw std::runtime_error(window.warnings().toStdString());
    }
}

int show_window(const QCommandLineParser& options, const Path& file, const StopFlag& interrupted) {
    const std::size_t threads = options.value("threads").toUInt();
    if (options.isSet("threads") && (threads == 0 || threads > 1024)) {
        throw InputError("--threads must be a whole number from 1 to 1024.");
    }
    const std::string backend = options.value("backend").toLower().toStdString();
    if (std::ranges::count(backend_names(), backend) == 0) {
        throw InputError("--backend must be " + alternatives(backend_names()) + '.');
    }
    const QTemporaryDir forgotten;
    if (options.isSet("screenshot")) {  // It neither depends on what the window remembers nor changes that.
        QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, forgotten.path());
    }
    MainWindow window(options.value("db").toStdString(), threads, backend);
    const std::string refusal = set_up_window(options, file, window);
    // Leaving through the event loop lets a run save its checkpoint.
    QTimer watch;
    int idle_ticks = 0;
    QObject::connect(&watch, &QTimer::timeout, [&] {
        idle_ticks = Worker::any_is_busy() ? 0 : idle_ticks + 1;
        if (interrupted || (options.isSet("screenshot") && idle_ticks == 15)) {
            QApplication::exit(interrupted ? 130 : 0);
        }
    });
    watch.start(100);
    const int status = QApplication::exec();
    if (options.isSet("screenshot") && status == 0) {
        finish_screenshot(window, options.value("screenshot").toStdString(), refusal);
    }
    return status;
}

int run_program(int argc, char** argv) {
    QCommandLineParser options;
    options.setApplicationDescription("Trains experiments and plots their results.");
    options.addPositionalArgument("file", "An experiment (.toml), a lesson (.md), data, a recording or a store.",
                                  "[file]");
    options.addOptions(
        {{"db", "The store that experiments go into.", "file", QString::fromStdString(Store::default_path())},
         {"backend", "Where to compute: auto, cuda or cpu.", "name", "auto"},
         {"threads", "How many threads train; all cores by default.", "n"},
         {"start", "Start the experiment at once."},
         {"page", "The page to begin on, such as compare or lessons.", "name"},
         {"theme", "light or dark, for this time.", "name"},
         {"size", "The window's size.", "WxH"},
         {"screenshot", "Once all work is done, write the window to this PNG file and quit.", "file"},
         {"report", "Write the store to this web page, without a window. See `gradwire report`.", "file"},
         {"figure", "Draw the store into this file, without a window. See `gradwire plot`.", "file"},
         {"kind", "With --figure.", "kind", "curves"},
         {"lead", "With --report: its first words.", "text"},
         {"look", "With --figure.", "key=value"},
         {"target", "With --figure or --report.", "value"},
         {"round", "With --figure.", "n", "1"},
         {"search", "Find the best for the experiment at once."},
         {"smooth", "With --figure.", "weight"},
         {"x", "With --figure.", "metric"},
         {"y", "With --figure.", "metric"},
         {"log", "With --figure.", "axes", "auto"},
         {"where", "With --figure or --report.", "key=value"},
         {"beaten", "With --figure or --report: a trial that only the heat map shows.", "id"}});
    QCommandLineOption draw("draw", "For this program itself.", "format");
    draw.setFlags(QCommandLineOption::HiddenFromHelp);
    options.addOption(draw);
    options.addHelpOption();
    options.addVersionOption();
    // The flags decide whether a display is needed, so they are read before Qt looks for one.
    if (!options.parse(QStringList(argv, argv + argc))) {
        throw InputError(options.errorText().toStdString());
    }
    if (options.positionalArguments().size() > 1) {
        throw InputError("give one file: an experiment or a store.");
    }
    const bool exports = options.isSet("figure") || options.isSet("report") || options.isSet("draw");
    const bool has_screen = !qEnvironmentVariableIsEmpty("DISPLAY") ||
                            !qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY") ||
                            !qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM");
    if (exports || options.isSet("help") || options.isSet("version") || (options.isSet("screenshot") && !has_screen)) {
        qputenv("QT_QPA_PLATFORM", "offscreen");
    } else if (!has_screen) {
        throw std::runtime_error("there is no display for a window. `gradwire run` and `gradwire plot` need none.");
    }
    qInstallMessageHandler(print_qt_message);
    quit_on_signals();
    if (const Path fonts = shared_folder() / "fonts/fonts.conf"; exists(fonts)) {  // The archive brings its own.
        qputenv("FONTCONFIG_FILE", fonts.c_str());
    }
    const QApplication application(argc, argv);
    QApplication::setApplicationVersion(QString::fromStdString(program_version()));
    QApplication::setDesktopFileName("gradwire");
    QApplication::setWindowIcon(program_icon());
    options.process(application);
    const std::string file = options.positionalArguments().value(0).toStdString();
    if (exports) {
        options.isSet("draw") ? serve_figure(options.value("draw").toStdString()) : export_store(options, file);
        return 0;
    }
    return show_window(options, find_experiment(file), stop_on_signals());
}

}  // namespace
}  // namespace gradwire

int main(int argc, char** argv) {
    try {
        gradwire::load_plugins();
        return gradwire::run_program(argc, argv);
    } catch (const std::exception& error) {
        static_cast<void>(std::fprintf(stderr, "gradwire: %s\n", error.what()));
        return dynamic_cast<const gradwire::InputError*>(&error) != nullptr ? 2 : 1;
    }
}
