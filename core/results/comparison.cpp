#include "core/results/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/results/curves.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

using Row = Comparison::Row;

Row summarize(const Store& store, const RunGroup& group) {
    Row row{group.label, NetworkModel::describe(group.runs.front().settings)};
    std::map<std::string, std::vector<double>> finals;
    for (const RunRecord& run : group.runs) {
        ++row.runs[run.status];
        for (const auto& [name, value] : run.status == Status::finished ? store.last_metrics(run.id) : Metrics{}) {
            finals[name].push_back(value);
        }
    }
    for (const auto& [name, values] : finals) {
        row.metrics[name] = Spread::of(values);
    }
    return row;
}

Spread seconds_to_reach(const Store& store, const RunGroup& group, double target) {
    std::vector<double> seconds;
    for (const RunRecord& run : group.runs) {
        const Curve curve = run.status == Status::finished
                                ? read_curve(store, {"", {run}}, "modelled_seconds", "test_accuracy")
                                : Curve{};
        const auto first =
            std::ranges::find_if(curve.mean, [&](double accuracy) { return accuracy >= target - 1e-12; });
        if (first != curve.mean.end()) {
            seconds.push_back(curve.x[static_cast<std::size_t>(first - curve.mean.begin())]);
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

bool rescales_residuals(const RunRecord& run) {
    return run.settings.is("compression.error_feedback", "vanilla") &&
           !run.settings.is("optimizer.schedule.kind", "constant");
}

std::string seeds_text(const Row& row) {
    std::string text = std::to_string(row.count(Status::finished));
    for (const auto& [status, count] : row.runs) {
        text += status == Status::finished ? "" : fmt::format(", {} {}", count, status_name(status));
    }
    return text;
}

std::string cell_text(const Row& row, const std::string& metric) {
    if (!row.metrics.contains(metric)) {
        return "-";
    }
    const Spread& spread = row.metrics.at(metric);
    const Unit unit = metric_info(metric).unit;
    if (spread.seeds > 1 && unit == Unit::fraction) {
        return fmt::format("{:.2f} ± {:.2f}%", 100 * spread.mean, 100 * spread.deviation);
    }
    const bool is_quality = metric == "distance_to_optimum" || metric == "weight_norm" || metric.ends_with("_loss");
    return metric_text(spread.mean, unit) +
           (spread.seeds > 1 && is_quality ? fmt::format(" ± {:.2g}", spread.deviation) : "");
}

std::string target_text(const Row& row) {
    const Spread& seconds = row.seconds_to_target;
    if (seconds.seeds == 0) {
        return row.count(Status::finished) == 0 ? "-" : "not reached";
    }
    return seconds_text(seconds.mean) +
           (row.reaches_target() ? "" : fmt::format(" ({})", counted(seconds.seeds, "seed")));
}

}  // namespace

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

Comparison::Comparison(const Store& store, const std::vector<RunRecord>& runs, const ComparisonOptions& options) {
    const std::vector<RunGroup> groups = group_runs(runs);
    assumptions_ = model_assumptions(groups);
    if (std::ranges::any_of(runs, rescales_residuals)) {
        assumptions_.emplace_back(
            "Error feedback enlarges its residual as the learning rate falls, which inflates both errors.");
    }
    for (const RunGroup& group : groups) {
        rows_.push_back(summarize(store, group));
    }
    const bool has_data = std::ranges::any_of(runs, [](const RunRecord& run) { return run.settings.has("data.name"); });
    if (has_data) {
        columns_.emplace_back("test_accuracy");
    }
    const auto stored = [&](const char* metric) {
        return std::ranges::any_of(rows_, [&](const Row& row) { return row.metrics.contains(metric); });
    };
    if (stored("validation_accuracy")) {
        columns_.emplace_back("validation_accuracy");
    }
    if (stored("distance_to_optimum")) {
        columns_.insert(columns_.end(), {"distance_to_optimum", "train_loss"});
    }
    if (differ_in_decay(runs)) {
        columns_.emplace_back("weight_norm");
    }
    columns_.insert(columns_.end(),
                    {"bytes_up", "bytes_total", "recovery_error", "accumulated_error", "modelled_seconds"});
    for (const std::string& typed : options.extra_metrics) {
        if (const std::string name(metric_info(typed).name); std::ranges::count(columns_, name) == 0) {
            columns_.push_back(name);
        }
    }
    if (const Row* leader = best("test_accuracy", true)) {
        target_ = options.target.value_or(
            std::max(0.0, std::floor(100 * leader->metrics.at("test_accuracy").mean) - 1) / 100);
        for (std::size_t index = 0; index < groups.size(); ++index) {
            rows_[index].seconds_to_target = seconds_to_reach(store, groups[index], *target_);
        }
    }
}

const Row* Comparison::best(const std::string& metric, bool highest) const {
    const Row* leader = nullptr;
    for (const Row& row : rows_) {
        if (row.metrics.contains(metric) && row.count(Status::diverged) == 0 &&
            (leader == nullptr ||
             (highest ? 1 : -1) * (row.metrics.at(metric).mean - leader->metrics.at(metric).mean) > 0)) {
            leader = &row;
        }
    }
    return leader;
}

std::vector<std::string> Comparison::verdicts() const {
    std::vector<std::string> lines;
    if (rows_.size() < 2) {
        return lines;
    }
    if (const Row* leader = best("test_accuracy", true)) {
        lines.push_back(fmt::format("Most accurate: {} ({}).", leader->label, cell_text(*leader, "test_accuracy")));
    }
    if (const Row* leader = best("distance_to_optimum", false)) {
        lines.push_back(
            fmt::format("Nearest the optimum: {} ({}).", leader->label, cell_text(*leader, "distance_to_optimum")));
    }
    std::vector<Row> arrivals;
    std::ranges::copy_if(rows_, std::back_inserter(arrivals), &Row::reaches_target);
    std::ranges::stable_sort(arrivals, {}, [](const Row& row) { return row.seconds_to_target.mean; });
    if (target_ && !arrivals.empty()) {
        const double first = arrivals.front().seconds_to_target.mean;
        const double last = arrivals.back().seconds_to_target.mean;
        lines.push_back(fmt::format(
            "First to {:g}% in modelled time: {} ({}{}).", 100 * *target_, arrivals.front().label, seconds_text(first),
            last > 1.05 * first ? fmt::format(", {:.1f} times sooner than {}", last / first, arrivals.back().label)
                                : ""));
    }
    return lines;
}

TextTable Comparison::table() const {
    TextTable table{{{"variant"}, {"seeds"}}, {}, assumptions_};
    for (const std::string& metric : columns_) {
        table.columns.push_back({std::string(metric_info(metric).title), true});
    }
    if (target_) {
        table.columns.push_back({fmt::format("modelled to {:g}%", 100 * *target_), true});
    }
    for (const Row& row : rows_) {
        std::vector<std::string>& cells = table.rows.emplace_back(std::vector{row.label, seeds_text(row)});
        std::ranges::transform(columns_, std::back_inserter(cells),
                               [&](const std::string& metric) { return cell_text(row, metric); });
        if (target_) {
            cells.push_back(target_text(row));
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
    out += ",target_accuracy,modelled_seconds_to_target,seeds_at_target,time_model\n";
    for (const Row& row : rows_) {
        out += fmt::format("{},{},{}", csv_text(row.label), row.count(Status::finished), row.count(Status::diverged));
        for (const std::string& metric : columns_) {
            const Spread spread = row.metrics.contains(metric) ? row.metrics.at(metric) : Spread{};
            out += fmt::format(",{},{}", spread.seeds > 0 ? fmt::format("{}", spread.mean) : "",
                               spread.seeds > 1 ? fmt::format("{}", spread.deviation) : "");
        }
        const Spread& seconds = row.seconds_to_target;
        out +=
            fmt::format(",{},{},{},{}\n", target_ ? fmt::format("{}", *target_) : "",
                        seconds.seeds > 0 ? fmt::format("{}", seconds.mean) : "", seconds.seeds, csv_text(row.network));
    }
    return out;
}

}  // namespace gradwire
