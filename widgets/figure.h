#pragma once

#include <QWidget>

#include "core/results/figure_data.h"

class QCustomPlot;

namespace gradwire {

/// Panels of curves with one legend and a caption: the window's plots, and the figures that are written to files.
class Figure final : public QWidget {
public:
    explicit Figure(QWidget* parent = nullptr);

    void display(FigureData figure);
    [[nodiscard]] const FigureData& content() const { return figure_; }

    /// A size at which the panels read well.
    [[nodiscard]] QSize natural_size() const;
    /// Writes PNG, SVG or PDF, as the name's ending says, whole or not at all.
    void save(const Path& file, QSize size);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void arrange(int width);
    [[nodiscard]] int legend_columns(int width) const;
    [[nodiscard]] QString caption(int width) const;

    QCustomPlot* plot_;
    FigureData figure_;
};

}  // namespace gradwire
