#include "core/runs/choice/quality.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/methods/link/channel.h"
#include "core/round/rhythm.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {

std::string quality_metric(const Settings& settings) {
    if (settings.has("model.l2")) {
        return "suboptimality";
    }
    if (reads_text(settings) || settings.is("model.metric", "loss")) {
        return "test_loss";
    }
    if (settings.is("model.name", "factorization") || settings.is("data.task", "regression")) {
        return "test_rmse";
    }
    if (settings.has("model.negatives")) {
        return "test_mrr";
    }
    return settings.has("data.validation") ? "test_accuracy" : "distance_to_optimum";
}

bool is_better(std::string_view metric, double a, double b) {
    return metric.ends_with("_accuracy") || metric.ends_with("_mrr") || metric.ends_with("_hits_at_10") ||
                   metric.ends_with("_share")
               ? a > b
               : a < b;
}

bool sends_everything(const Settings& settings) {
    return has_tables(settings)
               ? settings.is("embedding.exchange", "all-reduce")
               : !compresses(settings) && !takes_local_steps(settings) && !settings.has("method.graph");
}

std::set<std::string> task_of(const Settings& settings) {
    const bool is_objective = quality_metric(settings) == "distance_to_optimum" || settings.has("model.l2");
    std::set<std::string> labels;
    for (const auto& [key, value] : settings.values()) {
        const bool is_a_method = key == "data.augment" || key == "data.crop_padding" || key == "data.standardize" ||
                                 key == "data.validation" || key == "data.ignore" || key == "data.reverse_edges";
        if ((key.starts_with("data.") && !is_a_method) || (key.starts_with("model.") && is_objective)) {
            labels.insert(setting_label(key, value));
        }
    }
    return labels;
}

std::vector<std::string> quality_metrics(const std::vector<RunRecord>& runs) {
    std::vector<std::string> metrics{"test_accuracy", "test_mrr",      "test_rmse",
                                     "test_loss",     "suboptimality", "distance_to_optimum"};
    std::erase_if(metrics, [&](const std::string& metric) {
        return std::ranges::none_of(runs, [&](const RunRecord& run) { return quality_metric(run.settings) == metric; });
    });
    return metrics;
}

Spread Spread::of(const std::vector<double>& values) {
    if (values.empty()) {
        return {};
    }
    const auto count = static_cast<double>(values.size());
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
    const double squares = std::accumulate(values.begin(), values.end(), 0.0, [&](double sum, double value) {
        return sum + ((value - mean) * (value - mean));
    });
    return {mean, values.size() > 1 ? std::sqrt(squares / (count - 1)) : 0, values.size()};
}

bool Spread::ties_with(const Spread& other, Unit unit) const {
    return std::abs(mean - other.mean) <= deviation + other.deviation ||
           metric_text(mean, unit) == metric_text(other.mean, unit);
}

}  // namespace gradwire
