#include <cmath>

#include "core/analysis/results/figure_style.h"

namespace gradwire {
namespace {

constexpr std::array unit_names{"plain", "fraction", "bytes", "seconds", "count", "bandwidth"};
constexpr std::array style_names{"lines", "points", "bars"};
constexpr std::array shade_names{"rising", "around_zero", "picture", "contours", "labels"};
constexpr std::array mark_names{"guide", "upright", "level", "diverged"};

Value name_among(std::span<const char* const> names, auto kind) {
    return {std::string(names[static_cast<std::size_t>(kind)])};
}

template <class Kind>
Kind kind_among(std::span<const char* const> names, const Value& name) {
    return static_cast<Kind>(std::ranges::find(names, name.text()) - names.begin());
}

Value numbers_value(std::span<const double> numbers) {
    return {transformed(numbers, [](double number) { return Value{number}; })};
}

const Value& entry_of(const Value& table, std::string_view key) {
    static const Value absent;
    const Value* found = table.find(key);
    return found == nullptr ? absent : *found;
}

const Value::List& list_at(const Value& table, std::string_view key) {
    return std::get<Value::List>(entry_of(table, key).data);
}

std::vector<double> numbers_at(const Value& table, std::string_view key) {
    return transformed(list_at(table, key), [](const Value& value) { return value.empty() ? NAN : value.number(); });
}

std::array<double, 2> ends_at(const Value& table, std::string_view key) {
    return {numbers_at(table, key).at(0), numbers_at(table, key).at(1)};
}

std::vector<std::string> texts_at(const Value& table, std::string_view key) {
    return transformed(list_at(table, key), &Value::text);
}

Value axis_value(const FigureData::Axis& axis) {
    return {Value::Table{{"title", {axis.name()}},
                         {"unit", name_among(unit_names, axis.metric.unit)},
                         {"logarithmic", {axis.logarithmic}},
                         {"categories", Value::texts(axis.categories)},
                         {"limits", axis.limits ? numbers_value(*axis.limits) : Value{}}}};
}

FigureData::Axis axis_from(const Value& axis) {
    return {{.unit = kind_among<Unit>(unit_names, entry_of(axis, "unit"))},
            entry_of(axis, "logarithmic").text() == "true",
            entry_of(axis, "title").text(),
            texts_at(axis, "categories"),
            entry_of(axis, "limits").empty() ? std::nullopt : std::optional(ends_at(axis, "limits"))};
}

Value curve_value(const Curve& curve, std::size_t most_points) {
    const std::size_t kept = std::min(curve.x.size(), most_points);
    const auto thinned = [&](const std::vector<double>& values) {
        return Value{transformed(indices_below(kept), [&](std::size_t i) {
            return Value{values[i * (values.size() - 1) / std::max<std::size_t>(kept - 1, 1)]};
        })};
    };
    return {Value::Table{{"label", {curve.label}},
                         {"diverged", {curve.diverged}},
                         {"x", thinned(curve.x)},
                         {"mean", thinned(curve.mean)},
                         {"low", thinned(curve.low)},
                         {"high", thinned(curve.high)}}};
}

Curve curve_from(const Value& curve) {
    return {entry_of(curve, "label").text(), entry_of(curve, "diverged").text() == "true",
            numbers_at(curve, "x"),          numbers_at(curve, "mean"),
            numbers_at(curve, "low"),        numbers_at(curve, "high")};
}

Value mark_value(const std::optional<FigureData::Mark>& mark) {
    return mark ? Value{Value::Table{{"value", {mark->value}}, {"label", {mark->label}}}} : Value{};
}

std::optional<FigureData::Mark> mark_from(const Value& mark) {
    return mark.empty()
               ? std::nullopt
               : std::optional(FigureData::Mark{entry_of(mark, "value").number(), entry_of(mark, "label").text()});
}

Value field_value(const std::optional<FigureData::Field>& field) {
    return !field ? Value{}
                  : Value{Value::Table{{"columns", Value::whole(field->columns)},
                                       {"values", numbers_value(field->values)},
                                       {"shades", name_among(shade_names, field->shades)},
                                       {"x", numbers_value(field->x)},
                                       {"y", numbers_value(field->y)},
                                       {"texts", Value::texts(field->texts)},
                                       {"unit", name_among(unit_names, field->unit)}}};
}

std::optional<FigureData::Field> field_from(const Value& field) {
    if (field.empty()) {
        return std::nullopt;
    }
    const auto columns = static_cast<std::size_t>(entry_of(field, "columns").number());
    return FigureData::Field{columns,
                             list_at(field, "values").size() / columns,
                             numbers_at(field, "values"),
                             kind_among<FigureData::Field::Shades>(shade_names, entry_of(field, "shades")),
                             ends_at(field, "x"),
                             ends_at(field, "y"),
                             texts_at(field, "texts"),
                             kind_among<Unit>(unit_names, entry_of(field, "unit"))};
}

FigureData::Panel panel_from(const Value& panel) {
    return {axis_from(entry_of(panel, "x")),
            axis_from(entry_of(panel, "y")),
            transformed(list_at(panel, "curves"), curve_from),
            entry_of(panel, "title").text(),
            kind_among<FigureData::Panel::Style>(style_names, entry_of(panel, "style")),
            field_from(entry_of(panel, "field")),
            curve_from(entry_of(panel, "guide")),
            mark_from(entry_of(panel, "x_mark")),
            mark_from(entry_of(panel, "y_mark"))};
}

}  // namespace

Value figure_value(const FigureData& figure, std::size_t most_points) {
    const auto panel_value = [&](const FigureData::Panel& panel) {
        return Value{Value::Table{
            {"x", axis_value(panel.x)},
            {"y", axis_value(panel.y)},
            {"curves",
             {transformed(panel.curves, [&](const Curve& curve) { return curve_value(curve, most_points); })}},
            {"title", {panel.title}},
            {"style", name_among(style_names, panel.style)},
            {"field", field_value(panel.field)},
            {"guide", curve_value(panel.guide, most_points)},
            {"x_mark", mark_value(panel.x_mark)},
            {"y_mark", mark_value(panel.y_mark)}}};
    };
    const auto legend_value = [](const LegendMark& mark) {
        return Value{Value::Table{{"kind", name_among(mark_names, mark.kind)}, {"label", {mark.label}}}};
    };
    return {Value::Table{{"labels", Value::texts(figure.labels)},
                         {"panels", {transformed(figure.panels, panel_value)}},
                         {"caption", Value::texts(figure.caption)},
                         {"pens",
                          {transformed(indices_below(figure.labels.size()),
                                       [&](std::size_t label) { return Value::whole(figure.pen_of(label)); })}},
                         {"colours", Value::texts(figure.colours)},
                         {"marks", {transformed(legend_marks(figure), legend_value)}}}};
}

FigureData figure_from(const Value& described) {
    return {texts_at(described, "labels"), transformed(list_at(described, "panels"), panel_from),
            texts_at(described, "caption"),
            transformed(numbers_at(described, "pens"), [](double pen) { return static_cast<std::size_t>(pen); }),
            texts_at(described, "colours")};
}

}  // namespace gradwire
