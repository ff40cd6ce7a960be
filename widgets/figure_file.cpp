#include "widgets/figure_file.h"

#include <QCoreApplication>
#include <QProcess>
#include <QThread>
#include <iostream>

#include "widgets/figure.h"
#include "widgets/plain.h"

namespace gradwire {

std::string figure_format(const Path& file) {
    const std::string ending = ending_of(file);
    if (ending != ".png" && ending != ".svg" && ending != ".pdf") {
        throw InputError(Place{file.string()}, "a figure's name must end in .png, .svg or .pdf.");
    }
    return ending.substr(1);
}

QByteArray render_figure(const FigureData& figure, const FigureStyle::Texts& style, const std::string& format,
                         const StopFlag& stop) {
    if (QThread::currentThread() == QCoreApplication::instance()->thread()) {
        return Figure::rendered(figure, FigureStyle(style), format);
    }
    const Value::Table texts = transformed(style, [](const auto& entry) { return Entry{entry.first, {entry.second}}; });
    QProcess drawer;
    drawer.start(qt((installation_folder() / "bin/gradwire-desktop").string()), {"--draw", qt(format)});
    drawer.write(QByteArray::fromStdString(
        to_json({Value::Table{{"figure", figure_value(figure)}, {"style", {texts}}}}, false)));
    drawer.closeWriteChannel();
    while (drawer.state() != QProcess::NotRunning && !drawer.waitForFinished(20)) {
        if (stop) {
            drawer.kill();
        }
    }
    if (stop) {
        return {};
    }
    if (drawer.error() == QProcess::FailedToStart || drawer.exitStatus() != QProcess::NormalExit ||
        drawer.exitCode() != 0) {
        const QString said = QString(drawer.readAllStandardError()).section("gradwire: ", -1).trimmed();
        throw std::runtime_error(
            (said.isEmpty() ? "The figure could not be drawn: " + drawer.errorString() : said).toStdString());
    }
    return drawer.readAllStandardOutput();
}

void serve_figure(const std::string& format) {
    const Place place{"standard input"};
    const Value order = parse_json(std::string(std::istreambuf_iterator(std::cin), {}), place);
    if (order.find("figure") == nullptr || order.find("style") == nullptr) {
        throw InputError(place, "it holds no figure.");
    }
    FigureStyle::Texts style;
    for (const Entry& entry : std::get<Value::Table>(order.find("style")->data)) {
        style[entry.key] = entry.value.text();
    }
    write_file("-", render_figure(figure_from(*order.find("figure")), style, format).toStdString());
}

}  // namespace gradwire
