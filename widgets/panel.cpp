#include "widgets/panel.h"

#include <qcustomplot.h>

#include <array>
#include <cmath>
#include <limits>

#include "widgets/axis.h"
#include "widgets/plain.h"

namespace gradwire {
namespace {

using Field = FigureData::Field;
using Style = FigureData::Panel::Style;

/// Qt draws wide lines many times more slowly, and so many would hide each other anyway.
constexpr std::size_t most_wide_lines = 12;
constexpr std::size_t most_bands = 24;

QVector<double> points(const std::vector<double>& values) { return {values.begin(), values.end()}; }

QCPColorGradient gradient_of(Field::Shades shades, const Ink& ink) {
    QCPColorGradient gradient;
    gradient.setNanHandling(QCPColorGradient::nhTransparent);
    if (shades == Field::Shades::rising) {  // Viridis.
        gradient.setColorStops({{0, 0x440154}, {0.25, 0x3B528B}, {0.5, 0x21918C}, {0.75, 0x5EC962}, {1, 0xFDE725}});
    } else if (shades == Field::Shades::around_zero) {
        gradient.setColorStops({{0, 0x0072B2}, {0.5, ink.paper}, {1, 0xD55E00}});
    } else if (shades == Field::Shades::picture) {
        gradient.setColorStops({{0, Qt::black}, {1, Qt::white}});
    } else {
        gradient.setColorStops({{0, ink.paper}, {1, ink.paper.lightness() < 128 ? 0x46627F : 0x8FB0D0}});
        gradient.setLevelCount(12);
    }
    return gradient;
}

/// Around zero, the largest hundredth saturates, so that a few outliers do not bleach the rest.
QCPRange shade_range(const Field& field) {
    std::vector<double> values;
    std::ranges::copy_if(field.values, std::back_inserter(values), [](double value) { return std::isfinite(value); });
    if (field.shades == Field::Shades::around_zero) {
        std::erase(values, 0.0);
    }
    if (values.empty()) {
        return {-1, 1};
    }
    if (field.shades != Field::Shades::around_zero) {
        const auto [low, high] = std::ranges::minmax(values);
        return {low, high > low ? high : low + 1};
    }
    const auto limit = values.begin() + static_cast<std::ptrdiff_t>(values.size() * 99 / 100);
    std::ranges::nth_element(values, limit, {}, [](double value) { return std::abs(value); });
    return {-std::abs(*limit), std::abs(*limit)};
}

class PanelPainter {
public:
    PanelPainter(QCPAxisRect& rect, const FigureData& figure, const FigureData::Panel& panel, const Ink& ink)
        : plot_(*rect.parentPlot()),
          rect_(rect),
          x_(rect.axis(QCPAxis::atBottom)),
          y_(rect.axis(QCPAxis::atLeft)),
          figure_(figure),
          panel_(panel),
          ink_(ink) {}

    void draw_curves() const {
        if (!panel_.guide.x.empty()) {
            line_of(panel_.guide)->setPen(mark_pen(LegendMark::Kind::guide, ink_));
        }
        for (std::size_t index = 0; index < panel_.curves.size(); ++index) {
            if (panel_.curves[index].x.empty()) {
                continue;
            }
            if (panel_.style == Style::bars) {
                draw_bars(index);
            } else {
                panel_.style == Style::points ? draw_point(index) : draw_line(index);
            }
        }
        draw_mark(panel_.x_mark, true);
        draw_mark(panel_.y_mark, false);
    }

    void fit_ranges() const {
        constexpr double far = std::numeric_limits<double>::infinity();
        std::array<double, 4> ends{far, -far, panel_.style == Style::bars ? 0 : far, -far};
        for (const Curve& curve : panel_.curves) {
            for (std::size_t i = 0; i < curve.x.size(); ++i) {
                ends = {std::min(ends[0], curve.x[i]), std::max(ends[1], curve.x[i]), std::min(ends[2], curve.low[i]),
                        std::max(ends[3], curve.high[i])};
            }
        }
        const bool has_bars = panel_.style == Style::bars && ends[0] <= ends[1];
        x_->setRange(has_bars ? QCPRange(ends[0] - 0.6, ends[1] + 0.6) : padded_range(panel_.x, ends[0], ends[1]));
        y_->setRange(padded_range(panel_.y, ends[2], ends[3]));
    }

    QCPColorMap* draw_field(const Field& field) const {
        // A side of one cell would have no extent, so it is drawn as two halves.
        const auto span = [](std::array<double, 2> ends, std::size_t cells) {
            return cells == 1 ? QCPRange(ends[0] - 0.25, ends[0] + 0.25) : QCPRange(ends[0], ends[1]);
        };
        const auto edges = [](const QCPRange& middles, int cells) {
            const double half = middles.size() / (cells - 1) / 2;
            return QCPRange(middles.lower - half, middles.upper + half);
        };
        auto* map = new QCPColorMap(x_, y_);
        QCPColorMapData& cells = *map->data();
        cells.setSize(std::max(static_cast<int>(field.columns), 2), std::max(static_cast<int>(field.rows), 2));
        cells.setRange(span(field.x, field.columns), span(field.y, field.rows));
        for (std::size_t row = 0; row < static_cast<std::size_t>(cells.valueSize()); ++row) {
            for (std::size_t column = 0; column < static_cast<std::size_t>(cells.keySize()); ++column) {
                cells.setCell(static_cast<int>(column), static_cast<int>(row),
                              field.values[(row % field.rows * field.columns) + (column % field.columns)]);
            }
        }
        map->setGradient(gradient_of(field.shades, ink_));
        map->setDataRange(shade_range(field));
        if (field.shades == Field::Shades::labels) {
            const auto last = static_cast<double>(std::max<std::size_t>(figure_.labels.size(), 2) - 1);
            QCPColorGradient tints;
            for (std::size_t label = 0; label < figure_.labels.size(); ++label) {
                tints.setColorStopAt(static_cast<double>(label) / last, ink_.tint(figure_.pen_of(label)));
            }
            map->setGradient(tints);
            map->setDataRange({0, last});
        }
        map->setInterpolate(false);
        map->setLayer("grid");
        x_->setRange(edges(cells.keyRange(), cells.keySize()));
        y_->setRange(edges(cells.valueRange(), cells.valueSize()));
        y_->setRangeReversed(field.shades != Field::Shades::contours);
        for (QCPAxis* axis : {x_, y_}) {
            axis->grid()->setVisible(false);
            axis->setVisible(field.shades != Field::Shades::picture);
        }
        return map;
    }

    void write_cells(const Field& field, const QCPRange& shades) const {
        for (std::size_t cell = 0; cell < field.texts.size(); ++cell) {
            auto* text = place(new QCPItemText(&plot_));
            const std::size_t row = cell / field.columns;
            text->position->setCoords(static_cast<double>(cell % field.columns), static_cast<double>(row));
            text->setText(qt(field.texts[cell]));
            text->setFont(plot_.font());
            const QColor on_shade = field.values[cell] > shades.center() ? Qt::black : Qt::white;
            text->setColor(std::isnan(field.values[cell]) || field.shades == Field::Shades::labels ? ink_.text
                                                                                                   : on_shade);
        }
    }

private:
    template <class Item>
    Item* place(Item* item) const {
        item->setClipAxisRect(&rect_);
        for (QCPItemPosition* position : item->positions()) {
            position->setAxes(x_, y_);
        }
        return item;
    }

    [[nodiscard]] QCPGraph* graph_of(const std::vector<double>& xs, const std::vector<double>& ys) const {
        auto* graph = new QCPGraph(x_, y_);  // The plot owns it, as it does all the rest.
        graph->setData(points(xs), points(ys), true);
        graph->setPen(Qt::NoPen);
        return graph;
    }

    /// A graph draws only what the pixels can show, but cannot turn back.
    [[nodiscard]] QCPAbstractPlottable* line_of(const Curve& curve) const {
        if (std::ranges::is_sorted(curve.x)) {
            return graph_of(curve.x, curve.mean);
        }
        auto* path = new QCPCurve(x_, y_);
        path->setData(points(curve.x), points(curve.mean));
        return path;
    }

    void mark_end(const Curve& curve, const QCPScatterStyle& style) const {
        graph_of({curve.x.back()}, {curve.mean.back()})->setScatterStyle(style);
    }

    void draw_line(std::size_t index) const {
        const Curve& curve = panel_.curves[index];
        QPen pen = ink_.pen(figure_.pen_of(index));
        if (curve.low != curve.high && panel_.curves.size() <= most_bands && std::ranges::is_sorted(curve.x)) {
            QCPGraph* band = graph_of(curve.x, curve.high);
            band->setBrush(QColor(pen.color().red(), pen.color().green(), pen.color().blue(), 48));
            band->setChannelFillGraph(graph_of(curve.x, curve.low));
            band->setLayer("grid");
        }
        const bool is_crowded =
            panel_.curves.size() >
            (plot_.devicePixelRatioF() > 1 ? most_bands : most_wide_lines);  // There a thin line is faint.
        const bool is_dense = curve.x.size() > 2000;
        pen.setWidthF(is_crowded || is_dense ? 1 : std::max(2.0, plot_.fontMetrics().height() / 8.0));
        QCPAbstractPlottable* line = line_of(curve);
        line->setPen(pen);
        line->setAntialiased(panel_.curves.size() <= most_bands);
        if (curve.diverged) {
            mark_end(curve, diverged_style(pen.color()));
        } else if (curve.x.size() == 1 || (panel_.field && !curve.x.empty())) {
            mark_end(curve, {QCPScatterStyle::ssDisc, pen.color(), 8});
        }
    }

    void draw_point(std::size_t index) const {
        const Curve& point = panel_.curves[index];
        QCPGraph* range = graph_of({point.x[0], point.x[0]}, {point.low[0], point.high[0]});
        range->setAdaptiveSampling(false);  // That would slant it.
        range->setPen(ink_.pen(figure_.pen_of(index)).color());
        mark_end(point, point_style(figure_.pen_of(index), ink_));
    }

    void draw_bars(std::size_t index) const {
        const Curve& curve = panel_.curves[index];
        const double width = 0.8 / static_cast<double>(panel_.curves.size());
        QVector<double> places = points(curve.x);
        std::ranges::for_each(places,
                              [&](double& middle) { middle += ((static_cast<double>(index) + 0.5) * width) - 0.4; });
        auto* bars = new QCPBars(x_, y_);
        bars->setData(places, points(curve.mean), true);
        bars->setWidth(width);
        bars->setPen(Qt::NoPen);
        bars->setBrush(ink_.pen(figure_.labels.empty() ? 2 : figure_.pen_of(index)).color());
    }

    void draw_mark(const std::optional<FigureData::Mark>& mark, bool is_upright) const {
        if (mark) {
            auto* line = place(new QCPItemStraightLine(&plot_));
            line->point1->setCoords(is_upright ? QPointF(mark->value, 1) : QPointF(1, mark->value));
            line->point2->setCoords(is_upright ? QPointF(mark->value, 2) : QPointF(2, mark->value));
            line->setPen(mark_pen(is_upright ? LegendMark::Kind::upright : LegendMark::Kind::level, ink_));
        }
    }

    QCustomPlot& plot_;
    QCPAxisRect& rect_;
    QCPAxis* x_;
    QCPAxis* y_;
    const FigureData& figure_;
    const FigureData::Panel& panel_;
    const Ink& ink_;
};

void add_scale(QCPLayoutGrid& cell, int row, QCPColorMap& map, QCPAxisRect& rect, Unit unit, const Ink& ink,
               int height) {
    auto* scale = new QCPColorScale(cell.parentPlot());
    cell.addElement(row, 1, scale);
    scale->setBarWidth(10);
    scale->setRangeDrag(false);
    scale->setRangeZoom(false);
    scale->setGradient(map.gradient());
    scale->setDataRange(map.dataRange());
    set_up_axis(*scale->axis(), FigureData::Axis::plain("", unit), ink, height);
    auto* level = new QCPMarginGroup(cell.parentPlot());
    level->setParent(scale);
    rect.setMarginGroup(QCP::msTop | QCP::msBottom, level);
    scale->setMarginGroup(QCP::msTop | QCP::msBottom, level);
    rect.setMinimumMargins({10, 10, 0, 6});
}

}  // namespace

QPen mark_pen(LegendMark::Kind kind, const Ink& ink) {
    constexpr std::array styles{Qt::SolidLine, Qt::DotLine, Qt::DashLine, Qt::NoPen};
    return {ink.muted, 1, styles.at(static_cast<std::size_t>(kind))};
}

QCPScatterStyle diverged_style(const QColor& colour) {
    return {QCPScatterStyle::ssCross, QPen(colour, 2.5), Qt::NoBrush, 12};
}

QCPScatterStyle point_style(std::size_t pen, const Ink& ink) {
    constexpr std::array shapes{QCPScatterStyle::ssCircle, QCPScatterStyle::ssSquare, QCPScatterStyle::ssTriangle,
                                QCPScatterStyle::ssDiamond};
    const QColor colour = ink.pen(pen).color();
    return {shapes.at((pen + (pen / 8)) % shapes.size()), colour, colour, 11};
}

QCPAxisRect& draw_panel(QCPLayoutGrid& cell, const FigureData& figure, const FigureData::Panel& panel, const Ink& ink,
                        QSize size) {
    QCustomPlot* plot = cell.parentPlot();
    cell.setRowSpacing(0);
    if (!panel.title.empty()) {
        QFont bold = plot->font();
        bold.setBold(true);
        auto* title = new QCPTextElement(
            plot, QFontMetrics(bold).elidedText(qt(one_line(panel.title)), Qt::ElideMiddle, size.width() - 20), bold);
        cell.addElement(0, 0, title);
        title->setTextColor(ink.text);
        title->setMargins({0, 6, 0, 0});
    }
    const int row = cell.rowCount();
    auto* rect = new QCPAxisRect(plot);
    cell.addElement(row, 0, rect);
    const int line = plot->fontMetrics().height();
    rect->setMinimumMargins({10, 10, 2 * line, 6});
    set_up_axis(*rect->axis(QCPAxis::atBottom), panel.x, ink, size.width() - (6 * line));
    set_up_axis(*rect->axis(QCPAxis::atLeft), panel.y, ink, size.height() - (4 * line));
    const PanelPainter painter(*rect, figure, panel, ink);
    painter.fit_ranges();
    if (const std::optional<Field>& field = panel.field) {
        QCPColorMap* map = painter.draw_field(*field);
        if (field->shades == Field::Shades::rising || field->shades == Field::Shades::around_zero) {
            add_scale(cell, row, *map, *rect, field->unit, ink, size.height() - (4 * line));
        }
        const bool has_room =
            static_cast<int>(field->rows) * line < size.height() - (4 * line) &&
            static_cast<int>(field->columns) * (field->shades == Field::Shades::labels ? 2 : 5) * line < size.width();
        if (has_room) {
            painter.write_cells(*field, map->dataRange());
        }
    }
    painter.draw_curves();
    return *rect;
}

}  // namespace gradwire
