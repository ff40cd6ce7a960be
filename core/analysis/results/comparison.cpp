#include "core/analysis/results/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/results/curves.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/methods/part.h"
#include "core/runs/choice/trials.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

using Row = Comparison::Row;

Row summarize(const Store& store, const RunGroup& group) {
    Row row{group.label, group.runs.front().experiment, group.settings()};
    for (const RunRecord& run : group.runs) {
        ++row.runs[run.status];
    }
    for (const auto& [name, values] : final_values(store, group)) {
        row.metrics[name] = Spread::of(values);
    }
    return row;
}

Spread seconds_to_reach(const Store& store, const RunGroup& group, const std::string& metric, double target) {
    std::vector<double> seconds;
    for (const RunRecord& run : group.runs) {
        const std::optional<double> reached =
            store.on_reaching(run.id, metric, is_better(metric, 1, 0), target, "modelled_seconds");
        if (run.status == Status::finished && reached) {
            seconds.push_back(*reached);
        }
    }
    return Spread::of(seconds);
}

bool differ_in_decay(const std::vector<RunRecord>& runs) {
    const auto decay = [](const RunRecord& run) {
        const Settings& settings = run.settings;
        return settings.text("optimizer.weight_decay") +
               (settings.has("optimizer.weight_decay_mode") ? settings.text("optimizer.weight_decay_mode") : "");
    };
    return std::ranges::adjacent_find(runs, std::not_equal_to{}, decay) != runs.end();
}

/// Runs on tables have many costs, so only those that are not 0 everywhere are shown.
std::vector<std::string> cost_columns(const std::vector<RunRecord>& runs, const std::vector<Row>& rows) {
    if (runs.empty() || !std::ranges::all_of(runs, has_tables, &RunRecord::settings)) {
        // The errors of these methods' packets say nothing of their training.
        if (std::ranges::any_of(
                runs, [](const RunRecord& run) { return any_part(recipe_of(run.settings), &Part::alters_training); })) {
            return {"bytes_up", "bytes_total", "modelled_seconds", "modelled_compute_share"};
        }
        return {"bytes_up", "bytes_total", "recovery_error", "accumulated_error", "modelled_seconds"};
    }
    const std::vector<std::string> columns{
        "bytes_total",    "bytes_intra", "bytes_to_device",        "modelled_bytes_to_device",
        "recovery_error", "underflows",  "modelled_worker_memory", "modelled_seconds"};
    return filtered(columns, [&](const std::string& name) {
        return std::ranges::any_of(
            rows, [&](const Row& row) { return row.metrics.contains(name) && row.metrics.at(name).mean != 0; });
    });
}

/// A point of accuracy or MRR below the best, or else 5% above the middle loss or error, rounded up to 3 digits.
double usual_target(const std::string& metric, std::vector<double> ends) {
    std::ranges::sort(ends);
    if (is_better(metric, 1, 0)) {
        return std::max(0.0, std::floor(100 * ends.back()) - 1) / 100;
    }
    const double middle = ends[(ends.size() - 1) / 2];
    const double unit = middle > 0 ? std::pow(10, std::floor(std::log10(middle)) - 2) : 1;
    return std::stod(fmt::format("{:.4g}", std::ceil(1.05 * middle / unit) * unit));
}

std::string seeds_text(const Row& row) {
    std::vector<std::string> others;
    for (const auto& [status, count] : row.runs) {
        if (status != Status::finished) {
            others.push_back(fmt::format("{} {}", count, status_name(status)));
        }
    }
    return others.empty() ? std::to_string(row.seeds())
                          : fmt::format("{} of {} ({})", row.count(Status::finished), row.seeds(), join(others, ", "));
}

std::string target_text(const Row& row, const std::string& metric) {
    const Spread& seconds = row.seconds_to_target;
    if (seconds.seeds == 0) {
        return row.metrics.contains(metric) ? "not reached" : "-";
    }
    return seconds_text(seconds.mean) +
           (row.reaches_target() ? "" : fmt::format(" ({})", counted(seconds.seeds, "seed")));
}

}  // namespace

std::size_t Row::seeds() const {
    return std::accumulate(runs.begin(), runs.end(), std::size_t{0},
                           [](std::size_t sum, const auto& entry) { return sum + entry.second; });
}

std::string Row::cell(const std::string& metric) const {
    if (!metrics.contains(metric)) {
        return "-";
    }
    const Spread& spread = metrics.at(metric);
    const Unit unit = metric_info(metric).unit;
    if (spread.seeds > 1 && unit == Unit::fraction && !metric.starts_with("modelled")) {
        return fmt::format("{:.2f} ± {:.2f}%", 100 * spread.mean, 100 * spread.deviation);
    }
    const bool is_quality = metric == "distance_to_optimum" || metric == "suboptimality" || metric == "weight_norm" ||
                            metric.ends_with("_loss") || metric.ends_with("_mrr") || metric.ends_with("_rmse") ||
                            metric.ends_with("_perplexity");
    return metric_text(spread.mean, unit) +
           (spread.seeds > 1 && is_quality ? fmt::format(" ± {:.2g}", spread.deviation) : "");
}

Comparison::Comparison(const Store& store, const std::vector<RunRecord>& runs, const ComparisonOptions& options) {
    const std::vector<RunGroup> groups = group_runs(runs);
    assumptions_ = model_assumptions(groups);
    if (std::string note = tuning_note(runs); !note.empty()) {
        assumptions_.push_back(std::move(note));
    }
    rows_ = transformed(groups, [&](const RunGroup& group) { return summarize(store, group); });
    columns_ = quality_metrics(runs);
    std::erase(columns_, "distance_to_optimum");
    const auto stored = [&](const char* metric) {
        return std::ranges::any_of(rows_, [&](const Row& row) { return row.metrics.contains(metric); });
    };
    for (const char* metric : {"test_hits_at_10", "validation_accuracy", "validation_mrr", "validation_rmse"}) {
        if (stored(metric)) {
            columns_.emplace_back(metric);
        }
    }
    if (stored("tokens")) {
        columns_.emplace_back(stored("validation_perplexity") ? "validation_loss" : "test_perplexity");
        columns_.emplace_back("tokens");
    }
    for (const char* metric : {"epsilon", "noise_multiplier", "staleness"}) {
        if (stored(metric)) {
            columns_.emplace_back(metric);
        }
    }
    if (std::ranges::any_of(runs, [](const RunRecord& run) { return run.settings.has("federated.deadline"); })) {
        columns_.emplace_back("late_clients");
    }
    if (stored("suboptimality")) {
        columns_.insert(columns_.end(), {"gradient_norm_squared", "test_accuracy", "learning_rate", "bits_per_worker"});
    } else if (stored("distance_to_optimum")) {
        columns_.insert(columns_.end(), {"distance_to_optimum", "train_loss"});
    }
    if (differ_in_decay(runs)) {
        columns_.emplace_back("weight_norm");
    }
    std::ranges::copy(cost_columns(runs, rows_), std::back_inserter(columns_));
    if (stored("measured_seconds")) {
        columns_.emplace_back("measured_seconds");
    }
    for (const std::string& typed : options.extra_metrics) {
        if (const std::string name(metric_info(typed).name); std::ranges::count(columns_, name) == 0) {
            columns_.push_back(name);
        }
    }
    time_to_target(store, groups, options);
}

void Comparison::time_to_target(const Store& store, const std::vector<RunGroup>& groups,
                                const ComparisonOptions& options) {
    std::optional<double> given = options.target;
    std::vector<double> ends;
    for (const std::string& metric : quality_metrics(first_runs(groups))) {
        for (const Row& row : rows_) {
            if (metric != "distance_to_optimum" && row.metrics.contains(metric) &&
                (ends.empty() || metric == target_metric_)) {
                target_metric_ = metric;
                ends.push_back(row.metrics.at(metric).mean);
            }
        }
    }
    if (ends.empty()) {
        if (given) {
            assumptions_.emplace_back("The target was not used: no finished run here has a test set.");
        }
        return;
    }
    if (options.is_percent && !is_better(target_metric_, 1, 0)) {
        throw InputError(Place{"--target"},
                         fmt::format("these runs go by their {}. Give a value of that, and no percentage.",
                                     metric_info(target_metric_).title));
    }
    if (given && is_better(target_metric_, 1, 0) && *given > 1) {
        if (*given > 100) {
            throw InputError(Place{fmt::format("--target {}", *given)}, "give an accuracy such as 0.85 or 85%.");
        }
        *given /= 100;
    }
    target_ = given.value_or(usual_target(target_metric_, ends));
    for (std::size_t index = 0; index < groups.size(); ++index) {
        rows_[index].seconds_to_target = seconds_to_reach(store, groups[index], target_metric_, *target_);
    }
}

std::string Comparison::target_name(double target) const {
    const std::string_view title = metric_info(target_metric_).title;
    return target_metric_ == "test_accuracy"
               ? fmt::format("{:g}%", 100 * target)
               : fmt::format("{} {:g}", title.substr(title.starts_with("test ") ? 5 : 0), target);
}

TextTable Comparison::table() const {
    TextTable table{{{"variant"}, {"seeds"}}, {}, assumptions_};
    for (const std::string& metric : columns_) {
        table.columns.push_back({std::string(metric_info(metric).title), true});
    }
    if (target_) {
        table.columns.push_back({"modelled to " + target_name(*target_), true});
    }
    for (const Row& row : rows_) {
        std::vector<std::string>& cells = table.rows.emplace_back(std::vector{row.label, seeds_text(row)});
        std::ranges::transform(columns_, std::back_inserter(cells),
                               [&](const std::string& metric) { return row.cell(metric); });
        if (target_) {
            cells.push_back(target_text(row, target_metric_));
        }
    }
    std::ranges::copy(verdicts(), std::back_inserter(table.notes));
    return table;
}

std::string Comparison::csv() const {
    std::string out = "variant,finished,diverged";
    for (const std::string& metric : columns_) {
        out += fmt::format(",{0},{0}_deviation", metric);
    }
    out += ",target_accuracy,modelled_seconds_to_target,seeds_at_target,time_model,target_metric\n";
    for (const Row& row : rows_) {
        out += fmt::format("{},{},{}", csv_text(row.label), row.count(Status::finished), row.count(Status::diverged));
        for (const std::string& metric : columns_) {
            const Spread spread = row.metrics.contains(metric) ? row.metrics.at(metric) : Spread{};
            out += fmt::format(",{},{}", spread.seeds > 0 ? fmt::format("{}", spread.mean) : "",
                               spread.seeds > 1 ? fmt::format("{}", spread.deviation) : "");
        }
        const Spread& seconds = row.seconds_to_target;
        out += fmt::format(",{},{},{},{},{}\n", target_ ? fmt::format("{}", *target_) : "",
                           seconds.seeds > 0 ? fmt::format("{}", seconds.mean) : "", seconds.seeds,
                           csv_text(NetworkModel::describe(row.settings)), target_metric_);
    }
    return out;
}

}  // namespace gradwire
