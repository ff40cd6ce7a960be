#pragma once

#include <QSize>

#include "core/analysis/results/figure_style.h"
#include "widgets/theme.h"

class QCPAxisRect;
class QCPLayoutGrid;
class QCPScatterStyle;

namespace gradwire {

/// Draws one of a figure's panels with its title into an empty `cell` of about that size.
QCPAxisRect& draw_panel(QCPLayoutGrid& cell, const FigureData& figure, const FigureData::Panel& panel, const Ink& ink,
                        QSize size);

QPen mark_pen(LegendMark::Kind kind, const Ink& ink);
QCPScatterStyle diverged_style(const QColor& colour);

/// How the curve with this pen number appears as a point.
QCPScatterStyle point_style(std::size_t pen, const Ink& ink);

}  // namespace gradwire
