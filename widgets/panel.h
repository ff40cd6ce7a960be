#pragma once

#include <QSize>

#include "core/analysis/results/figure_data.h"
#include "widgets/theme.h"

class QCPAxisRect;
class QCPLayoutGrid;
class QCPScatterStyle;

namespace gradwire {

/// Draws one of a figure's panels with its title into an empty `cell` of about that size.
QCPAxisRect& draw_panel(QCPLayoutGrid& cell, const FigureData& figure, const FigureData::Panel& panel, const Ink& ink,
                        QSize size);

/// How the curve with this pen number appears as a point.
QCPScatterStyle point_style(std::size_t pen, const Ink& ink);

}  // namespace gradwire
