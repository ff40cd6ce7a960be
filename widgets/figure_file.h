#pragma once

#include <QByteArray>

#include "core/analysis/results/figure_style.h"
#include "core/base/support/files.h"
#include "core/base/support/stop.h"

/// Figures for files. Plots are widgets, which only the window's thread may use, so any other thread has them drawn by
/// a second process of this program.
namespace gradwire {

/// "png", "svg" or "pdf". Refuses any other ending.
std::string figure_format(const Path& file);

/// On any thread. Empty if it was stopped.
QByteArray render_figure(const FigureData& figure, const FigureStyle::Texts& style, const std::string& format,
                         const StopFlag& stop = false);

/// That second process: reads its order from standard input, and writes the figure to standard output.
void serve_figure(const std::string& format);

}  // namespace gradwire
