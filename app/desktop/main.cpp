#include <QApplication>
#include <QCommandLineParser>
#include <QTimer>
#include <algorithm>
#include <cstdio>

#include "app/desktop/main_window.h"
#include "core/backend/choice.h"
#include "core/support/stop.h"
#include "core/support/text.h"
#include "core/support/version.h"
#include "widgets/figure.h"

namespace gradwire {
namespace {

/// Servers and containers often have no runtime folder. Qt warns of that, although nothing here needs one.
void print_qt_message(QtMsgType /*type*/, const QMessageLogContext& /*context*/, const QString& message) {
    if (!message.startsWith("QStandardPaths:")) {
        static_cast<void>(std::fprintf(stderr, "%s\n", qPrintable(message)));
    }
}

void draw_figure(const QCommandLineParser& options, const Path& file) {
    const auto text = [&](const char* name) { return options.value(name).toStdString(); };
    std::vector<std::string> conditions;
    for (const QString& condition : options.values("where")) {
        conditions.push_back(condition.toStdString());
    }
    const Store store(file);
    if (std::error_code ignored; equivalent(file, text("figure"), ignored)) {
        throw InputError(Place{text("figure")}, "this is the store itself. Write the figure to another file.");
    }
    const std::vector<RunGroup> groups = group_runs(select_runs(store, conditions));
    FigureData content = read_figure(store, groups, chosen_panels(text("x"), text("y"), groups), text("log"));
    for (const FigureData::Panel& panel : content.panels) {
        if (std::ranges::all_of(panel.curves, [](const Curve& curve) { return curve.x.empty(); })) {
            throw InputError(Place{file.string()}, "these runs have no values of " + std::string(panel.y.metric.name) +
                                                       " against " + std::string(panel.x.metric.name) +
                                                       " to draw. `gradwire show RUN` lists what a run has.");
        }
    }
    Figure figure;
    figure.display(std::move(content));
    figure.save(text("figure"), figure.natural_size());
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
    MainWindow window(options.value("db").toStdString(), threads, backend);
    window.show();
    if (!file.empty()) {
        window.open(file);
    }
    if (options.isSet("start")) {
        window.start();
    }
    // Leaving through the event loop lets a run save its checkpoint.
    QTimer watch;
    QObject::connect(&watch, &QTimer::timeout, [&] {
        if (interrupted) {
            QApplication::exit(130);
        }
    });
    watch.start(100);
    return QApplication::exec();
}

int run_program(int argc, char** argv) {
    QCommandLineParser options;
    options.setApplicationDescription("Trains experiments and plots their results.");
    options.addPositionalArgument("file", "An experiment (.toml) or a store.", "[file]");
    options.addOptions(
        {{"db", "The store that experiments go into.", "file", QString::fromStdString(Store::default_path())},
         {"backend", "Where to compute: auto, cuda or cpu.", "name", "auto"},
         {"threads", "How many threads train; all cores by default.", "n"},
         {"start", "Start the experiment at once."},
         {"figure", "Draw the store into this file, without a window. See `gradwire plot`.", "file"},
         {"x", "With --figure.", "metric"},
         {"y", "With --figure.", "metric"},
         {"log", "With --figure.", "axes", "auto"},
         {"where", "With --figure.", "key=value"}});
    options.addHelpOption();
    options.addVersionOption();
    // The flags decide whether a display is needed, so they are read before Qt looks for one.
    if (!options.parse(QStringList(argv, argv + argc))) {
        throw InputError(options.errorText().toStdString());
    }
    if (options.positionalArguments().size() > 1) {
        throw InputError("give one file: an experiment or a store.");
    }
    if (options.isSet("figure") || options.isSet("help") || options.isSet("version")) {
        qputenv("QT_QPA_PLATFORM", "offscreen");

    } else if (qEnvironmentVariableIsEmpty("DISPLAY") && qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY") &&
               qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM")) {
        throw std::runtime_error("there is no display for a window. `gradwire run` and `gradwire plot` need none.");
    }
    qInstallMessageHandler(print_qt_message);
    const StopFlag& interrupted = stop_on_signals();
    const QApplication application(argc, argv);
    QApplication::setApplicationVersion(QString::fromStdString(program_version()));
    options.process(application);
    const Path file = options.positionalArguments().value(0).toStdString();
    if (options.isSet("figure")) {
        draw_figure(options, file);
        return 0;
    }
    return show_window(options, file, interrupted);
}

}  // namespace
}  // namespace gradwire

int main(int argc, char** argv) {
    try {
        return gradwire::run_program(argc, argv);
    } catch (const std::exception& error) {
        static_cast<void>(std::fprintf(stderr, "gradwire: %s\n", error.what()));
        return dynamic_cast<const gradwire::InputError*>(&error) != nullptr ? 2 : 1;
    }
}
