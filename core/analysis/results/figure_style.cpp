#include "core/analysis/results/figure_style.h"

#include <fmt/core.h>

#include <cmath>
#include <set>
#include <sstream>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

constexpr std::size_t distinct_colours = 8;

std::vector<std::string> items_in(const std::string& text, char separator) {
    std::vector<std::string> items;
    std::istringstream stream(text);
    for (std::string item; std::getline(stream, item, separator);) {
        items.emplace_back(stripped(item, " "));
    }
    return items;
}

/// NaN for what is none. "85%" is 0.85.
double number_in(const std::string& text) {
    return text.ends_with('%') ? parse_decimal(text.substr(0, text.size() - 1)).value_or(NAN) / 100
                               : parse_decimal(text).value_or(NAN);
}

class StyleReader {
public:
    explicit StyleReader(const FigureStyle::Texts& texts) : texts_(texts) {}

    [[nodiscard]] std::string text(const char* key) const { return texts_.contains(key) ? texts_.at(key) : ""; }

    void require(bool holds, const char* key, const char* form) const {
        if (!holds) {
            throw InputError(fmt::format("{} is {}, but must be {}.", key, excerpt(text(key)), form));
        }
    }

    [[nodiscard]] std::optional<std::array<double, 2>> size() const {
        if (text("size").empty()) {
            return std::nullopt;
        }
        const std::vector<double> sides = transformed(items_in(lower_case(text("size")), 'x'), number_in);
        require(sides.size() == 2 && std::ranges::all_of(sides, [](double side) { return side >= 1 && side <= 40; }),
                "size", "like 3.3x2.4, in inches from 1 to 40");
        return std::array{sides[0], sides[1]};
    }

    [[nodiscard]] std::optional<std::array<double, 2>> limits(const char* key) const {
        if (text(key).empty()) {
            return std::nullopt;
        }
        const std::vector<double> ends = transformed(items_in(text(key), ','), number_in);
        require(ends.size() == 2 && ends[0] < ends[1] && std::isfinite(ends[1] - ends[0]), key,
                "two rising numbers, like 0.8,0.9 or 80%,90%");
        return std::array{ends[0], ends[1]};
    }

private:
    const FigureStyle::Texts& texts_;
};

/// Of the first panel, and of those that show the same.
void limit_axes(FigureData& figure, FigureData::Axis FigureData::Panel::* side,
                const std::optional<std::array<double, 2>>& limits, const std::string& label, const char* key) {
    const std::string shown = figure.panels.empty() ? "" : (figure.panels.front().*side).name();
    for (FigureData::Panel& panel : figure.panels) {
        FigureData::Axis& axis = panel.*side;
        if (axis.name() != shown) {
            continue;
        }
        if (limits && axis.logarithmic && limits->front() <= 0) {
            throw InputError(fmt::format("{} must be above 0, since the axis of {} is logarithmic.", key, shown));
        }
        axis.limits = limits;
        axis.title = label.empty() ? axis.title : label;
    }
}

}  // namespace

std::span<const FigureStyle::Key> FigureStyle::keys() {
    static constexpr auto all =
        std::to_array<Key>({{"size", "Width and height in inches, like 3.3x2.4."},
                            {"font", "A font's family."},
                            {"font-size", "In points."},
                            {"xlim", "The ends of the x axis, like 0,500."},
                            {"ylim", "The ends of the y axis, like 80%,90%."},
                            {"xlabel", "The title of the x axis."},
                            {"ylabel", "The title of the y axis."},
                            {"labels", "The legend's names in their order, separated by semicolons."},
                            {"colours", "Their colours, like #0072B2,#D55E00."},
                            {"band", "Over the seeds: range (by default), deviation, error or none."},
                            {"caption", "yes draws the caption into the figure."}});
    return all;
}

FigureStyle::FigureStyle(const Texts& texts) {
    const StyleReader given(texts);
    const std::vector<std::string> names = transformed(keys(), [](const Key& key) { return std::string(key.name); });
    for (const auto& [key, text] : texts) {
        if (std::ranges::count(names, key) == 0) {
            throw InputError(fmt::format("a figure has no {}. Did you mean {}?", one_line(key), nearest(key, names)));
        }
    }
    inches = given.size();
    font = given.text("font");
    if (!given.text("font-size").empty()) {
        font_size = number_in(given.text("font-size"));
        given.require(*font_size >= 4 && *font_size <= 72, "font-size", "from 4 to 72");
    }
    x_limits = given.limits("xlim");
    y_limits = given.limits("ylim");
    x_label = given.text("xlabel");
    y_label = given.text("ylabel");
    labels = items_in(given.text("labels"), ';');
    colours = items_in(given.text("colours"), ',');
    for (const std::string& colour : colours) {
        given.require(colour.size() == 7 && colour[0] == '#' &&
                          colour.find_first_not_of("0123456789abcdefABCDEF", 1) == std::string::npos,
                      "colours", "like #0072B2,#D55E00");
    }
    const std::map<std::string, Band> bands{{"", Band::range},
                                            {"range", Band::range},
                                            {"deviation", Band::deviation},
                                            {"error", Band::error},
                                            {"none", Band::none}};
    given.require(bands.contains(lower_case(given.text("band"))), "band", "range, deviation, error or none");
    band = bands.at(lower_case(given.text("band")));
    const std::string caption = lower_case(given.text("caption"));
    has_caption = caption == "yes" || caption == "true";
    given.require(has_caption || caption.empty() || caption == "no" || caption == "false", "caption", "yes or no");
}

void FigureStyle::apply(FigureData& figure) const {
    if (!labels.empty() && labels.size() != figure.labels.size()) {
        throw InputError(fmt::format("labels has {}, but the legend has {}: {}.", counted(labels.size(), "name"),
                                     figure.labels.size(), one_line(join(figure.labels, "; "))));
    }
    figure.labels = labels.empty() ? figure.labels : labels;
    figure.colours = colours;
    limit_axes(figure, &FigureData::Panel::x, x_limits, x_label, "xlim");
    limit_axes(figure, &FigureData::Panel::y, y_limits, y_label, "ylim");
    std::set<std::size_t> used;
    std::ranges::transform(figure.pens, std::inserter(used, used.end()),
                           [](std::size_t pen) { return pen % distinct_colours; });
    figure.pens.resize(used.size() < figure.pens.size() ? 0 : figure.pens.size());
    figure.caption.resize(has_caption ? figure.caption.size() : 0);
}

std::vector<LegendMark> legend_marks(const FigureData& figure) {
    std::vector<LegendMark> marks;
    const auto add = [&](const LegendMark& mark) {
        if (std::ranges::count(marks, mark) == 0) {
            marks.push_back(mark);
        }
    };
    for (const FigureData::Panel& panel : figure.panels) {
        if (panel.guide.x.size() > 1) {
            add({LegendMark::Kind::guide, panel.guide.label});
        }
        if (panel.x_mark) {
            add({LegendMark::Kind::upright, panel.x_mark->label});
        }
        if (panel.y_mark) {
            add({LegendMark::Kind::level, panel.y_mark->label});
        }
        if (panel.style == FigureData::Panel::Style::lines && std::ranges::any_of(panel.curves, &Curve::diverged)) {
            add({LegendMark::Kind::diverged, "a seed diverged"});
        }
    }
    return marks;
}

}  // namespace gradwire
