#pragma once

#include "core/analysis/results/figure_data.h"
#include "widgets/theme.h"

class QCPAxis;
class QCPRange;

namespace gradwire {

/// A value with its unit, in as few digits as a tick needs.
QString tick_text(double value, Unit unit);

/// The values with a margin round them.
QCPRange padded_range(const FigureData::Axis& axis, double low, double high);

/// Everything but its range. `length` is about how many pixels it has.
void set_up_axis(QCPAxis& drawn, const FigureData::Axis& axis, const Ink& ink, int length);

}  // namespace gradwire
