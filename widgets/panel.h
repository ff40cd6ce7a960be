#pragma once

#include <QPen>

#include "core/results/figure_data.h"

class QCPAxisRect;
class QCustomPlot;

namespace gradwire {

/// The pen of the curve with this index, the same in every panel: a colour that is safe for colour-blind readers,
/// and a dash that tells it apart in grey.
QPen curve_pen(std::size_t index);

/// Draws one panel's axes, bands and lines into `rect`.
void draw_panel(QCustomPlot& plot, QCPAxisRect& rect, const FigureData::Panel& panel);

}  // namespace gradwire
