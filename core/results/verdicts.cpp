#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/experiment/keys.h"
#include "core/network/device_profile.h"
#include "core/results/comparison.h"
#include "core/results/quality.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

using Row = Comparison::Row;
using Contest = std::vector<const Row*>;
using Conditions = std::set<std::string>;

/// What rows must share to be compared: the experiment, the data or else the objective, and with `same_cluster`
/// the workers and their network.
Conditions conditions_of(const Row& row, bool same_cluster) {
    Conditions conditions{row.experiment};
    for (const auto& [key, value] : row.settings.values()) {
        if (key == "data.name" || key == "data.path" || key == "data.label" ||
            (key.starts_with("model.") && quality_metric(row.settings) == "distance_to_optimum") ||
            (same_cluster && (key.starts_with("network.") || key == "training.workers"))) {
            conditions.insert(setting_label(key, value));
        }
    }
    return conditions;
}

/// In the order of their first rows. A row alone is no contest.
std::vector<std::pair<Conditions, Contest>> contests_of(const std::vector<Row>& rows, bool same_cluster) {
    std::vector<std::pair<Conditions, Contest>> contests;
    std::map<Conditions, std::size_t> index_of;
    for (const Row& row : rows) {
        const auto [entry, is_new] = index_of.try_emplace(conditions_of(row, same_cluster), contests.size());
        if (is_new) {
            contests.emplace_back(entry->first, Contest{});
        }
        contests[entry->second].second.push_back(&row);
    }
    std::erase_if(contests, [](const auto& contest) { return contest.second.size() < 2; });
    return contests;
}

/// The entrant with the lowest score; null if `enters` admits none.
const Row* lowest(const Contest& contest, FunctionRef<bool(const Row&)> enters, FunctionRef<double(const Row&)> score) {
    const Row* leader = nullptr;
    for (const Row* row : contest) {
        leader = enters(*row) && (leader == nullptr || score(*row) < score(*leader)) ? row : leader;
    }
    return leader;
}

/// Without the folders of its files, which may have moved.
std::string portable_settings(const Row& row) {
    std::string text;
    for (const auto& [key, value] : row.settings.values()) {
        text += key + '=' + (is_data_path(key) ? Path(value.text()).filename().string() : value.toml()) + '\n';
    }
    return text;
}

/// Rows with equal settings differ in their input files, unless they are one run timed on two backends.
std::string data_conflict(const Contest& contest) {
    std::map<std::string, const Row*> by_settings;
    for (const Row* row : contest) {
        const auto [first, is_new] = by_settings.try_emplace(portable_settings(*row), row);
        if (!is_new && !row->settings.is("network.device", measured_device)) {
            return fmt::format(
                "No winner: {} and {} ran on different data or initial weights. Name the experiment's "
                "file to see only the runs on its present ones.",
                first->second->label, row->label);
        }
    }
    return "";
}

std::string quality_verdict(const Contest& contest) {
    struct Measure {
        const char* metric;
        double sign;
        const char* title;
    };
    // Choosing by the test set would be tuning on it, so validation data decides wherever there is some.
    for (const Measure& measure :
         {Measure{"validation_accuracy", -1, "Most accurate on validation data"},
          Measure{"test_accuracy", -1, "Most accurate"}, Measure{"validation_mrr", -1, "Best MRR on validation data"},
          Measure{"test_mrr", -1, "Best MRR"}, Measure{"validation_rmse", 1, "Lowest RMSE on validation data"},
          Measure{"test_rmse", 1, "Lowest RMSE"}, Measure{"distance_to_optimum", 1, "Nearest the optimum"}}) {
        const Row* leader = lowest(
            contest,
            [&](const Row& row) { return row.metrics.contains(measure.metric) && row.count(Status::diverged) == 0; },
            [&](const Row& row) { return measure.sign * row.metrics.at(measure.metric).mean; });
        if (leader != nullptr) {
            return fmt::format("{}: {} ({}).", measure.title, leader->label, leader->cell(measure.metric));
        }
    }
    return "";
}

std::string speed_verdict(const Contest& contest, const std::string& target) {
    const auto seconds = [](const Row& row) { return row.seconds_to_target.mean; };
    const Row* first = lowest(contest, [](const Row& row) { return row.reaches_target(); }, seconds);
    if (first == nullptr) {
        return "";
    }
    const Row* baseline =
        lowest(contest, [](const Row& row) { return row.reaches_target() && sends_everything(row.settings); }, seconds);
    const std::string gain =
        baseline == nullptr || baseline == first
            ? ""
            : fmt::format(", {:.1f} times sooner than {}", seconds(*baseline) / seconds(*first), baseline->label);
    return fmt::format("First to {} with every seed: {} ({} modelled{}).", target, first->label,
                       seconds_text(seconds(*first)), gain);
}

}  // namespace

std::vector<std::string> Comparison::verdicts() const {
    auto contests = contests_of(rows_, true);
    if (contests.empty()) {  // The clusters themselves are what is compared.
        contests = contests_of(rows_, false);
    }
    std::vector<std::string> lines;
    for (const auto& [conditions, contest] : contests) {
        if (std::string conflict = data_conflict(contest); !conflict.empty()) {
            lines.push_back(std::move(conflict));
            continue;
        }
        std::vector<std::string> scope;
        std::ranges::copy_if(conditions, std::back_inserter(scope), [&](const std::string& condition) {
            return std::ranges::any_of(contests, [&](const auto& other) { return !other.first.contains(condition); });
        });
        if (std::ranges::any_of(contest, [](const Row* row) {
                return row->count(Status::finished) + row->count(Status::diverged) < row->seeds();
            })) {
            scope.emplace_back("so far");
        }
        for (const std::string& verdict :
             {quality_verdict(contest), target_ ? speed_verdict(contest, target_name(*target_)) : ""}) {
            if (!verdict.empty()) {
                lines.push_back(scope.empty() ? verdict : fmt::format("({}) {}", join(scope, ", "), verdict));
            }
        }
    }
    return lines;
}

}  // namespace gradwire
