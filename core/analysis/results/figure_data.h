#pragma once

#include <array>
#include <optional>

#include "core/analysis/results/curves.h"

namespace gradwire {

struct PanelAxes {
    std::string x;
    std::string y;
};

/// Everything that a figure shows, ready to draw.
struct FigureData {
    struct Axis {
        MetricInfo metric;
        bool logarithmic = false;
        std::string title;                    ///< In place of the metric's.
        std::vector<std::string> categories;  ///< Names for the values 0, 1, 2, …
        std::optional<std::array<double, 2>> limits;

        [[nodiscard]] std::string name() const { return title.empty() ? std::string(metric.title) : title; }

        /// For what is no stored metric.
        static Axis plain(std::string title, Unit unit = Unit::plain) {
            return {{.unit = unit}, false, std::move(title)};
        }
        static Axis counting(std::string title) { return plain(std::move(title), Unit::count); }
    };
    /// Values on a grid, drawn as colours.
    struct Field {
        enum class Shades : std::uint8_t {
            rising,
            around_zero,
            picture,
            contours,
            labels
        };  ///< The last: indices of labels.

        std::size_t columns;
        std::size_t rows;
        std::vector<double> values;  ///< Row after row; NaN leaves a cell empty.
        Shades shades;
        std::array<double, 2> x;  ///< The middles of the first and last cells.
        std::array<double, 2> y;
        std::vector<std::string> texts;  ///< Per cell, or none.
        Unit unit = Unit::plain;
    };
    /// A straight line across a panel.
    struct Mark {
        double value;
        std::string label;
    };
    struct Panel {
        enum class Style : std::uint8_t { lines, points, bars };

        Axis x;
        Axis y;
        std::vector<Curve> curves;  ///< One per label, perhaps empty, without points that its axes cannot show.
        std::string title;
        Style style = Style::lines;
        std::optional<Field> field;  ///< Under the curves.
        Curve guide;                 ///< A line that belongs to no variant.
        std::optional<Mark> x_mark;
        std::optional<Mark> y_mark;
    };

    [[nodiscard]] std::size_t pen_of(std::size_t curve) const { return pens.empty() ? curve : pens[curve]; }

    std::vector<std::string> labels;
    std::vector<Panel> panels;
    std::vector<std::string> caption;
    std::vector<std::size_t> pens;     ///< Per label; without them, the labels' own order.
    std::vector<std::string> colours;  ///< Per label, in place of their pens'; may be fewer.
};

/// More could not be followed.
inline constexpr std::size_t most_curves = 100;

/// The metric that shows best whether these runs converge.
std::string convergence_metric(const std::vector<RunGroup>& groups);

/// Convergence against rounds, modelled time and bytes; then bytes against rounds, and the two metrics that say most
/// about these runs: the recovery errors, if anything is lost on the way.
std::vector<PanelAxes> overview_panels(const std::string& convergence, const std::vector<RunGroup>& groups = {});

/// Panels from the comma-separated lists of --x and --y; the overview if `ys` is empty.
std::vector<PanelAxes> chosen_panels(const std::string& xs, const std::string& ys, const std::vector<RunGroup>& groups);

/// `log_axes` is "auto", "none", "x", "y" or "xy".
FigureData read_figure(const Store& store, std::vector<RunGroup> groups, const std::vector<PanelAxes>& panels,
                       const std::string& log_axes = "auto", Band band = Band::range);

/// "their range", for a caption.
std::string band_text(Band band);

/// Drops the points that a logarithmic axis cannot show, and returns whether there were any.
bool keep_drawable(FigureData::Panel& panel);

/// Replaces the curves of what is not a running total by averages in which each earlier point counts `weight` times as
/// much as the next. 0 changes nothing.
void smooth(FigureData& figure, double weight);

}  // namespace gradwire
