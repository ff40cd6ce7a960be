#pragma once

#include <QWidget>
#include <map>

#include "core/analysis/results/figure_data.h"

class QCPAxis;
class QCPAxisRect;
class QCustomPlot;

namespace gradwire {

/// Lies over a figure's plot. It zooms the panels that share an x metric together, keeps the zoom while curves grow,
/// and shows a crosshair with every curve's nearest value.
class PlotCursor final : public QWidget {
public:
    PlotCursor(QCustomPlot& plot, const FigureData& figure);

    /// The figure's panels as they were just drawn; none while they are being replaced.
    void follow(const std::vector<QCPAxisRect*>& rects);
    /// The crosshair's lines of text; empty without one.
    [[nodiscard]] QStringList reading() const;
    /// What a panel's x axis shows.
    [[nodiscard]] std::pair<double, double> x_range(std::size_t panel) const;

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    struct Sample {
        std::size_t curve;
        double x;
        double y;
    };

    [[nodiscard]] std::optional<std::size_t> pointed_panel() const;
    /// As the curves lie, from the top.
    [[nodiscard]] std::vector<Sample> samples(std::size_t panel) const;
    void link(QCPAxis* axis, const std::string& key);
    void reset_zoom();
    bool take_key(int key);

    QCustomPlot& plot_;
    const FigureData& figure_;
    std::vector<QCPAxisRect*> rects_;
    std::multimap<std::string, std::pair<QCPAxis*, std::pair<double, double>>> axes_;  ///< With their whole ranges.
    std::map<std::string, std::pair<double, double>> zooms_;
    std::optional<QPoint> pointer_;
};

}  // namespace gradwire
