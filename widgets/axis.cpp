#include "widgets/axis.h"

#include <qcustomplot.h>

#include <array>
#include <cmath>

#include "core/base/support/arithmetic.h"
#include "widgets/plain.h"

namespace gradwire {
namespace {

/// Round ticks, labelled in the metric's unit.
class MetricTicker final : public QCPAxisTicker {
public:
    /// Labels are kept apart on `width` pixels, unless that is 0.
    MetricTicker(const FigureData::Axis& axis, int ticks, const QFont& font, int width)
        : unit_(axis.metric.unit), logarithmic_(axis.logarithmic), font_(font), width_(width) {
        setTickCount(ticks);
    }

protected:
    double getTickStep(const QCPRange& range) override {
        const double rough = range.size() / tickCount();
        const double power = std::pow(10, std::floor(std::log10(rough)));
        return std::max(unit_ == Unit::count ? 1.0 : 0.0, power * pickClosest(rough / power, {1, 2, 5, 10}));
    }

    int getSubTickCount(double /*step*/) override { return 0; }

    QVector<double> createTickVector(double step, const QCPRange& range) override {
        QVector<double> kept;
        double free_from = -HUGE_VAL;
        for (const double tick : round_ticks(step, range)) {
            const double place =
                width_ * (logarithmic_ ? std::log(tick / range.lower) / std::log(range.upper / range.lower)
                                       : (tick - range.lower) / range.size());
            const double reach = (font_.horizontalAdvance(tick_text(tick, unit_)) / 2.0) + 2;
            if (width_ == 0 || (range.contains(tick) && place - reach >= free_from)) {
                kept.append(tick);
                free_from = place + reach;
            }
        }
        return kept;
    }

    QVector<double> round_ticks(double step, const QCPRange& range) {
        const double decades = logarithmic_ ? std::log10(range.upper / range.lower) : 0;
        if (decades < 1) {
            // Even steps crowd at the top of a logarithmic axis.
            return QCPAxisTicker::createTickVector(decades > 0.3 ? 2 * step : step, range);
        }
        const auto stride = static_cast<int>(std::ceil(decades / (tickCount() + 1)));
        QVector<double> ticks;
        const double lowest = std::log10(range.lower);
        for (auto power = static_cast<int>(stride > 1 ? std::ceil(lowest) : std::floor(lowest));
             power <= std::log10(range.upper); power += stride) {
            ticks.append(std::pow(10, power));
            if (2 * decades < tickCount() + 1) {
                ticks.append(3 * std::pow(10, power));
            }
        }
        return ticks;
    }

    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override {
        return tick_text(tick, unit_);
    }

private:
    Unit unit_;
    bool logarithmic_;
    QFontMetrics font_;
    int width_;
};

void name_categories(QCPAxis& drawn, const std::vector<std::string>& names, int length) {
    const QFontMetrics font(drawn.tickLabelFont());
    const bool is_across = drawn.orientation() == Qt::Horizontal;
    const std::size_t step =
        ceil_div(names.size(), static_cast<std::size_t>(std::max(length / (font.height() * (is_across ? 2 : 1)), 1)));
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    int widest = 0;
    for (std::size_t place = 0; place < names.size(); place += step) {
        const QString name =
            font.elidedText(qt(one_line(names[place])), Qt::ElideMiddle, font.height() * (is_across ? 8 : 22));
        widest = std::max(widest, font.horizontalAdvance(name));
        ticker->addTick(static_cast<double>(place), name);
    }
    drawn.setTicker(ticker);
    drawn.setTickLabelRotation(is_across && (widest + 8) * static_cast<int>(names.size() / step) > length ? -40 : 0);
}

}  // namespace

QString tick_text(double value, Unit unit) {
    const auto scaled = [value](double lowest, double highest, const QString& symbol) {
        constexpr std::array prefixes{"n", "µ", "m", "", "k", "M", "G", "T", "P"};
        const double thousands =
            value <= 0 ? 0 : std::clamp(std::floor((std::log10(value) + 1e-9) / 3), lowest, highest);
        return QString::number(value / std::pow(1000, thousands), 'g', 6) + ' ' +
               prefixes.at(static_cast<std::size_t>(thousands + 3)) + symbol;
    };
    switch (unit) {
        case Unit::fraction:
            return QString::number(100 * value, 'g', 6) + '%';
        case Unit::bytes:
            return scaled(0, 5, "B");
        case Unit::bandwidth:
            return scaled(0, 5, "bit/s");
        case Unit::seconds:
            return scaled(-3, 0, "s");
        default:
            return QString::number(value, 'g', 6);
    }
}

QCPRange padded_range(const FigureData::Axis& axis, double low, double high) {
    if (axis.limits) {
        return {axis.limits->front(), axis.limits->back()};
    }
    if (low > high) {
        return axis.logarithmic ? QCPRange(1, 10) : QCPRange(0, 1);
    }
    if (axis.logarithmic) {
        const double margin = high > low ? std::pow(high / low, 0.04) : 2;
        return {low / margin, high * margin};
    }
    const bool is_flat = high - low <= 1e-6 * std::abs(high);
    const double flat_margin = high == 0 ? 1 : 0.05 * std::abs(high);
    const double margin = is_flat ? flat_margin : 0.04 * (high - low);
    return {low < 0 ? low - margin : std::max(low - margin, -0.04 * (high + margin)), high + margin};
}

void set_up_axis(QCPAxis& drawn, const FigureData::Axis& axis, const Ink& ink, int length) {
    const QFont font = drawn.parentPlot()->font();
    const int lines = length / QFontMetrics(font).height();
    const int lines_a_tick = axis.metric.unit == Unit::bandwidth ? 8 : (axis.logarithmic ? 6 : 5);
    drawn.setScaleType(axis.logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
    drawn.setNumberFormat("g");
    drawn.setLabel(qt(one_line(axis.name())));
    drawn.setLabelFont(font);
    drawn.setTickLabelFont(font);
    if (axis.categories.empty()) {
        drawn.setTicker(QSharedPointer<MetricTicker>::create(
            axis, std::clamp(lines / (drawn.orientation() == Qt::Horizontal ? lines_a_tick : 2), 2, 6), font,
            drawn.orientation() == Qt::Horizontal ? std::max(3 * length / 4, 1)
                                                  : 0));  // The labels of y may take the rest.
    } else {
        name_categories(drawn, axis.categories, length);
    }
    drawn.setLabelColor(ink.text);
    drawn.setTickLabelColor(ink.text);
    drawn.setBasePen(ink.muted);
    drawn.setTickPen(ink.muted);
    drawn.setSubTicks(false);
    drawn.setLayer("axes");
    drawn.grid()->setLayer("background");  // Under the bands.
    drawn.grid()->setPen(ink.grid);
    drawn.grid()->setZeroLinePen(Qt::NoPen);
}

}  // namespace gradwire
