#pragma once

#include <QWidget>
#include <functional>

#include "core/analysis/results/figure_style.h"

namespace gradwire {

/// Lets the user change how exported figures look, beside a picture of the result. Empty if that is cancelled.
std::optional<FigureStyle::Texts> ask_for_style(QWidget* parent, const std::function<FigureData(Band)>& make,
                                                FigureStyle::Texts style);

}  // namespace gradwire
