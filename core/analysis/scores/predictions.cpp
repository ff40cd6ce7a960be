#include <fmt/core.h>

#include <cmath>

#include "core/analysis/scores/scores.h"
#include "core/backend/choice.h"
#include "core/base/support/text.h"
#include "core/models/tasks/batching.h"

namespace gradwire {
namespace {

constexpr std::size_t most_confused_classes = 1000;

std::span<const float> scores_of(const Predictions& predictions, std::size_t example) {
    return std::span(predictions.scores).subspan(example * predictions.classes.size(), predictions.classes.size());
}

/// Their logarithms, which keep an order that probabilities near 1 would lose.
std::vector<double> log_probabilities(std::span<const float> scores) {
    const auto top = std::ranges::max_element(scores);
    double others = 0;
    for (const float& score : scores) {
        others += &score == &*top ? 0 : std::exp(double{score} - *top);
    }
    return transformed(scores, [&](float score) { return double{score} - *top - std::log1p(others); });
}

/// The chance that an example of the class outranks one of another. A tie counts half.
double area_under_curve(std::vector<std::pair<double, bool>> ranked) {
    std::ranges::sort(ranked);
    std::array<double, 2> below{};
    double pairs = 0;
    for (std::size_t begin = 0, end = 0; begin < ranked.size(); begin = end) {
        std::array<double, 2> tied{};
        for (; end < ranked.size() && (end == begin || ranked[end].first == ranked[begin].first); ++end) {
            ++tied.at(ranked[end].second ? 1 : 0);
        }
        pairs += tied[1] * (below[0] + (tied[0] / 2));
        below = {below[0] + tied[0], below[1] + tied[1]};
    }
    return pairs / (below[0] * below[1]);
}

}  // namespace

Predictions predict(const Store& store, const RunRecord& run, Inputs& inputs) {
    const Place place{fmt::format("{}, run {}", store.path().string(), run.id)};
    if (run.status != Status::finished) {
        throw InputError(place, "it has not finished, so it has no model to ask.");
    }
    if (has_tables(run.settings) || reads_text(run.settings) || run.settings.has("model.digest") ||
        !store.last_metrics(run.id).contains("test_accuracy")) {
        throw InputError(place, "predictions are for gradwire's own classifiers of tables, images and speech.");
    }
    const std::unique_ptr<Backend> backend = choose_backend("cpu", 0).backend;
    RunMemory memory(*backend);
    const auto task =
        RegisteredTask::factory(run.settings.text("model.name"))({run.settings, run.seed, inputs, memory});
    const TaskFacts facts = task->facts();
    if (run.inputs && !run.inputs->starts_with(facts.data_fingerprint)) {
        throw InputError(place, "its data has changed since it ran.");
    }
    const ModelValues values = match_arrays(store.weights(run.id), facts, place);
    const Batch weights = memory.scratch(1, values.weights.size());
    backend->upload(values.weights, weights);
    task->start(values.statistics);
    return task->predict(weights);
}

std::vector<std::int32_t> predicted_classes(const Predictions& predictions) {
    return transformed(indices_below(predictions.labels.size()), [&](std::size_t example) {
        const std::span<const float> scores = scores_of(predictions, example);
        return static_cast<std::int32_t>(std::ranges::max_element(scores) - scores.begin());
    });
}

std::string predictions_csv(const Predictions& predictions) {
    std::string text = "example,label,predicted";
    for (const std::string& name : predictions.classes) {
        text += ',' + csv_text("p_" + name);
    }
    const auto name_of = [&](std::int32_t label) {
        const std::string& name = predictions.classes[static_cast<std::size_t>(label)];
        return parse_toml_value(name, {}).is_number() ? name : csv_text(name);  // Such as -1.
    };
    for (std::size_t example = 0; const std::int32_t predicted : predicted_classes(predictions)) {
        text += fmt::format("\n{},{},{}", example + 1, name_of(predictions.labels[example]), name_of(predicted));
        for (const double logarithm : log_probabilities(scores_of(predictions, example++))) {
            text += fmt::format(",{:.7g}", std::exp(logarithm));
        }
    }
    return text + '\n';
}

TextTable confusion_table(const Predictions& predictions) {
    const std::size_t classes = predictions.classes.size();
    if (classes > most_confused_classes) {
        throw InputError(
            fmt::format("a confusion matrix takes up to {} classes, not {}.", most_confused_classes, classes));
    }
    std::vector counts(classes, std::vector<std::size_t>(classes));
    for (std::size_t example = 0; const std::int32_t predicted : predicted_classes(predictions)) {
        ++counts[static_cast<std::size_t>(predictions.labels[example++])][static_cast<std::size_t>(predicted)];
    }
    TextTable table{{{"true class"}}, {}, {"Test examples, by their true class and the predicted one."}};
    for (std::size_t row = 0; row < classes; ++row) {
        table.columns.push_back({predictions.classes[row], true});
        table.rows.push_back(transformed(counts[row], [](std::size_t count) { return std::to_string(count); }));
        table.rows.back().insert(table.rows.back().begin(), predictions.classes[row]);
    }
    return table;
}

FigureData confusion_figure(const Predictions& predictions) {
    const std::size_t classes = predictions.classes.size();
    const std::array ends{0.0, static_cast<double>(classes - 1)};
    FigureData::Field field{classes, classes, {}, FigureData::Field::Shades::rising, ends, ends, {}, Unit::count};
    for (const std::vector<std::string>& row : confusion_table(predictions).rows) {
        field.texts.insert(field.texts.end(), row.begin() + 1, row.end());
    }
    field.values = transformed(field.texts, [](const std::string& count) { return std::stod(count); });
    FigureData::Panel panel{.x = FigureData::Axis::counting("predicted class"),
                            .y = FigureData::Axis::counting("true class"),
                            .field = std::move(field)};
    panel.x.categories = panel.y.categories = predictions.classes;
    return {.panels = {panel}};
}

std::string scores_text(const Predictions& predictions) {
    const Metrics scores = class_scores(predictions);
    std::vector<std::string> parts;
    for (const MetricInfo& metric : derived_metrics()) {
        if (const auto score = scores.find(std::string(metric.name)); score != scores.end()) {
            parts.push_back(fmt::format("{} {}", metric.title, metric_text(score->second, metric.unit)));
        }
    }
    return one_line(fmt::format(
        "On {}: {}. AUC and F1 are {}.", counted(predictions.labels.size(), "test example"), join(parts, ", "),
        predictions.classes.size() == 2 ? "of the class " + predictions.classes[1] : "means over the classes"));
}

Metrics class_scores(const Predictions& predictions) {
    const std::vector<std::int32_t> predicted = predicted_classes(predictions);
    const std::vector<std::size_t> examples = indices_below(predicted.size());
    const auto logarithms =
        transformed(examples, [&](std::size_t example) { return log_probabilities(scores_of(predictions, example)); });
    std::map<std::string, std::vector<double>> by_class;
    for (const std::int32_t label : indices_below<std::int32_t>(predictions.classes.size())) {
        const auto is_own = [&](std::size_t example) { return predictions.labels[example] == label; };
        const auto own = static_cast<double>(std::ranges::count_if(examples, is_own));
        const auto hits = static_cast<double>(
            std::ranges::count_if(examples, [&](std::size_t i) { return is_own(i) && predicted[i] == label; }));
        if (own == 0) {
            continue;
        }
        by_class["test_balanced_accuracy"].push_back(hits / own);
        if (predictions.classes.size() == 2 && label == 0) {
            continue;
        }
        by_class["test_f1"].push_back(2 * hits / (own + static_cast<double>(std::ranges::count(predicted, label))));
        if (own < static_cast<double>(examples.size())) {
            by_class["test_auc"].push_back(area_under_curve(transformed(examples, [&](std::size_t i) {
                return std::pair(logarithms[i][static_cast<std::size_t>(label)], is_own(i));
            })));
        }
    }
    Metrics scores;
    for (const auto& [name, values] : by_class) {
        scores[name] = sum_of(values, std::identity{}) / static_cast<double>(values.size());
    }
    return scores;
}

}  // namespace gradwire
