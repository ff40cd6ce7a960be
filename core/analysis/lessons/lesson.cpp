#include "core/analysis/lessons/lesson.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

constexpr std::string_view fence = "+++\n";
constexpr std::size_t most_controls = 6;
constexpr std::size_t largest_lesson = 1'000'000;

void require_known_keys(const Value& table, const std::vector<std::string>& keys) {
    if (table.as<Value::Table>() == nullptr) {
        throw InputError(table.place, "each control must be a table that begins with [[control]].");
    }
    for (const Entry& entry : *table.as<Value::Table>()) {
        if (std::ranges::count(keys, entry.key) == 0) {
            throw InputError(entry.value.place, fmt::format("{} means nothing here. Did you mean {}?",
                                                            one_line(entry.key), nearest(entry.key, keys)));
        }
    }
}

/// Without a `preset`, it must be there.
std::string text_entry(const Value& table, const char* key, const char* preset = nullptr) {
    const Value* value = table.find(key);
    if (value == nullptr && preset != nullptr) {
        return preset;
    }
    if (value == nullptr || value->as<std::string>() == nullptr) {
        throw InputError(value == nullptr ? table.place : value->place,
                         fmt::format("{} must be given, as text in quotes.", key));
    }
    return value->text();
}

Lesson::Control read_control(const Value& table) {
    require_known_keys(table, {"label", "key", "values", "start"});
    Lesson::Control control{text_entry(table, "label"), text_entry(table, "key")};
    const Value* values = table.find("values");
    if (values == nullptr || values->as<Value::List>() == nullptr || values->as<Value::List>()->size() < 2) {
        throw InputError(table.place, "a control needs a list of at least two values, such as values = [0.01, 0.1].");
    }
    control.values = *values->as<Value::List>();
    if (const Value* start = table.find("start")) {
        control.start = static_cast<std::size_t>(std::ranges::find(control.values, start->toml(), &Value::toml) -
                                                 control.values.begin());
        if (control.start == control.values.size()) {
            throw InputError(start->place, "start must be one of the control's values.");
        }
    }
    return control;
}

Lesson::Question read_question(const Value& table) {
    if (table.as<Value::Table>() == nullptr) {
        throw InputError(table.place, "the question must be a table that begins with [question].");
    }
    require_known_keys(table, {"text", "metric"});
    const std::string metric = text_entry(table, "metric");
    const std::string text = text_entry(table, "text");
    try {
        return {text, std::string(metric_info(metric).name)};
    } catch (const InputError& error) {
        throw InputError(table.find("metric")->place, error.what());
    }
}

}  // namespace

Lesson::Lesson(const Path& path) : file(path) {
    if (const InputFile input(file); input.size() > largest_lesson) {
        input.refuse("it is too large for a lesson; the limit is 1 MB.");
    }
    const std::string content = read_text_file(file);
    const std::size_t end = content.find('\n' + std::string(fence));
    if (!content.starts_with(fence) || end == std::string::npos) {
        throw InputError(Place{file.string()}, "a lesson begins with its title and controls between two lines of +++.");
    }
    text = content.substr(end + 1 + fence.size());
    // From the first fence's line end on, so that lines keep their numbers.
    const Value head =
        parse_toml(std::string_view(content).substr(fence.size() - 1, end + 2 - fence.size()), file.string());
    require_known_keys(head, {"title", "figure", "x", "y", "control", "experiment", "question"});
    if (const Value* given = head.find("experiment")) {
        if (given->as<Value::Table>() == nullptr) {
            throw InputError(given->place, "the experiment must be a table that begins with [experiment].");
        }
        own_experiment = *given;
    }
    if (const Value* given = head.find("question")) {
        question = read_question(*given);
    }
    title = text_entry(head, "title");
    xs = text_entry(head, "x", "");
    ys = text_entry(head, "y", "");
    const Option kinds = Option::choice("figure", {"curves", "paths", "what-if", "inputs"}, "");
    figure =
        head.find("figure") == nullptr ? kinds.preset.text() : kinds.checked(*head.find("figure"), "figure").text();
    if (const Value* given = head.find("control")) {
        if (given->as<Value::List>() == nullptr || given->as<Value::List>()->size() > most_controls) {
            throw InputError(
                given->place,
                fmt::format("a lesson has up to {} controls, each beginning with [[control]].", most_controls));
        }
        controls = transformed(*given->as<Value::List>(), read_control);
    }
}

Experiment Lesson::experiment(const Choices& choices) const {
    std::vector<std::string> assignments;
    for (std::size_t i = 0; i < controls.size(); ++i) {
        const std::string value = controls[i].values.at(choices.at(i)).toml();
        assignments.push_back(controls[i].key == "seed" ? "seeds=[" + value + ']' : controls[i].key + '=' + value);
    }
    try {
        return own_experiment.empty() ? load_experiment(Path(file).replace_extension(".toml"), assignments)
                                      : make_experiment(own_experiment, file, assignments);
    } catch (const InputError& error) {
        const std::string_view flag = "--set ";
        const std::string_view cause = error.what();
        throw cause.starts_with(flag)
            ? InputError(Place{file.string()}, "the control " + std::string(cause.substr(flag.size())))
            : error;
    }
}

}  // namespace gradwire
