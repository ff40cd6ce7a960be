#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/analysis/results/comparison.h"
#include "core/backend/device_profile.h"
#include "core/base/support/text.h"
#include "core/round/network/network_model.h"
#include "core/runs/choice/quality.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

using Row = Comparison::Row;
using Contest = std::vector<const Row*>;
using Conditions = std::set<std::string>;

/// What rows must share to be compared: the experiment and the task, and with `same_cluster`
/// the workers and their network.
Conditions conditions_of(const Row& row, bool same_cluster) {
    Conditions conditions = task_of(row.settings);
    conditions.insert(row.experiment);
    for (const auto& [key, value] : row.settings.values()) {
        if (same_cluster && (key.starts_with("network.") || key == "training.workers")) {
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
    // A method with routes of its own has no topology, and meets the others on each of theirs.
    for (auto& [conditions, own] : contests) {
        bool has_met = false;
        for (auto& [others, contest] : contests) {
            if (!own.empty() && !own.front()->settings.has("network.topology") && others != conditions &&
                std::ranges::includes(others, conditions)) {
                contest.insert(contest.end(), own.begin(), own.end());
                has_met = true;
            }
        }
        own.resize(has_met ? 0 : own.size());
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

std::string tie_text(const Contest& contest, const Row& leader, FunctionRef<bool(const Row&)> ties) {
    std::vector<std::string> labels;
    for (const Row* row : contest) {
        if (row != &leader && ties(*row)) {
            labels.push_back(row->label);
        }
    }
    return labels.empty() ? "" : ", in a tie with " + labels_text(labels);
}

std::string quality_verdict(const Contest& contest, LeftOut& left_out) {
    struct Measure {
        const char* metric;
        double sign;
        const char* title;
    };
    // Choosing by the test set would be tuning on it, so validation data decides wherever there is some.
    for (const Measure& measure :
         {Measure{"suboptimality", 1, "Nearest the optimum"},
          Measure{"validation_accuracy", -1, "Most accurate on validation data"},
          Measure{"test_accuracy", -1, "Most accurate"}, Measure{"validation_mrr", -1, "Best MRR on validation data"},
          Measure{"test_mrr", -1, "Best MRR"}, Measure{"validation_rmse", 1, "Lowest RMSE on validation data"},
          Measure{"test_rmse", 1, "Lowest RMSE"}, Measure{"validation_loss", 1, "Lowest loss on validation data"},
          Measure{"test_loss", 1, "Lowest loss"}, Measure{"distance_to_optimum", 1, "Nearest the optimum"}}) {
        const auto enters = [&](const Row& row) {
            return row.metrics.contains(measure.metric) && row.count(Status::diverged) == 0;
        };
        const auto spread = [&](const Row& row) { return row.metrics.at(measure.metric); };
        const Row* leader = lowest(contest, enters, [&](const Row& row) { return measure.sign * spread(row).mean; });
        if (leader == nullptr) {
            continue;
        }
        const MetricInfo& metric = metric_info(measure.metric);
        for (const Row* row : contest) {
            if (!enters(*row)) {
                left_out.add(row->label, row->count(Status::diverged) != 0 ? "a seed diverged"
                                         : row->metrics.empty()            ? "no seed has finished"
                                                                           : fmt::format("it has no {}", metric.title));
            }
        }
        return fmt::format("{}: {} ({}){}.", measure.title, leader->label, leader->cell(measure.metric),
                           tie_text(contest, *leader, [&](const Row& row) {
                               return enters(row) && spread(row).ties_with(spread(*leader), metric.unit);
                           }));
    }
    return "";
}

/// The part of a row's time to the target that is like this part of its whole modelled time.
double part_to_target(const Row& row, const std::string& metric, double factor = 1) {
    const double whole = row.metrics.contains(metric) ? row.metrics.at("modelled_seconds").mean : 0;
    return whole > 0 ? row.seconds_to_target.mean * factor * row.metrics.at(metric).mean / whole : 0;
}

double seconds_without_latency(const Row& row) {
    return row.seconds_to_target.mean -
           part_to_target(row, "wire_latencies", row.settings.quantity("network.latency", Dimension::time));
}

double error_to_target(const Row& row) {
    return model_error(row.seconds_to_target.mean, part_to_target(row, "modelled_compute_seconds"));
}

bool is_as_soon(const Row& row, const Row& first) {
    return row.reaches_target() && (row.seconds_to_target.ties_with(first.seconds_to_target, Unit::seconds) ||
                                    row.seconds_to_target.mean - first.seconds_to_target.mean <= error_to_target(row));
}

std::string speed_verdict(const Contest& contest, const std::string& target) {
    const auto seconds = [](const Row& row) { return row.seconds_to_target.mean; };
    const Row* first = lowest(contest, [](const Row& row) { return row.reaches_target(); }, seconds);
    if (first == nullptr) {
        return "";
    }
    const Row* baseline =
        lowest(contest, [](const Row& row) { return row.reaches_target() && sends_everything(row.settings); }, seconds);
    std::string gain;
    if (baseline != nullptr && !is_as_soon(*baseline, *first)) {
        const bool is_from_latency =
            !sends_everything(first->settings) &&
            seconds_without_latency(*baseline) - seconds_without_latency(*first) <= error_to_target(*baseline);
        gain = fmt::format(", {:.1f} times sooner than {}{}", seconds(*baseline) / seconds(*first), baseline->label,
                           is_from_latency ? ", by waiting for fewer latencies and not by sending less" : "");
    }
    return fmt::format("First to {} with every seed: {} ({} modelled{}){}.", target, first->label,
                       seconds_text(seconds(*first)), gain,
                       tie_text(contest, *first, [&](const Row& row) { return is_as_soon(row, *first); }));
}

}  // namespace

std::vector<std::string> Comparison::verdicts() const {
    auto contests = contests_of(rows_, true);
    if (contests.empty()) {  // The clusters themselves are what is compared.
        contests = contests_of(rows_, false);
    }
    std::vector<std::string> lines;
    LeftOut left_out;
    std::set<const Row*> entered;
    for (const auto& [conditions, contest] : contests) {
        entered.insert(contest.begin(), contest.end());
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
             {quality_verdict(contest, left_out), target_ ? speed_verdict(contest, target_name(*target_)) : ""}) {
            if (!verdict.empty()) {
                lines.push_back(scope.empty() ? verdict : fmt::format("({}) {}", join(scope, ", "), verdict));
            }
        }
    }
    for (const Row& row : rows_) {
        if (!lines.empty() && !entered.contains(&row)) {
            left_out.add(row.label, "no other row has its experiment, data and cluster");
        }
    }
    std::ranges::copy(left_out.sentences(), std::back_inserter(lines));
    return lines;
}

}  // namespace gradwire
