#include "core/analysis/results/run_sheet.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/results/figure_data.h"
#include "core/base/support/text.h"
#include "core/runs/choice/quality.h"

namespace gradwire {

TextTable common_settings(const std::vector<RunRecord>& runs) {
    const std::vector<std::string> differing = differing_settings(runs);
    TextTable table{{{"setting"}, {"value"}}};
    for (const auto& [key, value] : runs.front().settings.values()) {
        if (std::ranges::count(differing, key) == 0) {
            table.rows.push_back({key, value.text()});
        }
    }
    return table;
}

RunSheet::RunSheet(const Store& store, std::vector<RunRecord> all) : runs(std::move(all)) {
    const std::vector<RunGroup> groups = group_runs(runs);
    const std::vector<std::size_t> group_pens = pen_numbers(store, groups);
    std::map<RunId, std::size_t> group_of;
    for (std::size_t group = 0; group < groups.size(); ++group) {
        std::ranges::for_each(groups[group].runs, [&](const RunRecord& run) { group_of[run.id] = group; });
    }
    std::vector<std::string> results = quality_metrics(runs);
    results.insert(results.end(), {"bytes_total", "modelled_seconds"});
    const std::vector<std::string> keys = differing_settings(runs);
    table.columns = {{"variant"}, {"run", true}, {"seed", true}, {"status"}, {"round", true}};
    for (const std::string& metric : results) {
        table.columns.push_back({std::string(metric_info(metric).title), true});
    }
    table.columns.insert(table.columns.end(), {{"tags"}, {"note"}});
    std::ranges::transform(keys, std::back_inserter(table.columns),
                           [](const std::string& key) { return TextTable::Column{key}; });
    table.columns.push_back({"device"});

    for (const RunRecord& run : runs) {
        const Metrics last = store.last_metrics(run.id);
        const double round = last.empty() ? 0 : last.at("round");
        std::ranges::for_each(last, [&](const auto& metric) { metrics.insert(metric.first); });
        pens.push_back(group_pens[group_of[run.id]]);
        table.rows.emplace_back();
        numbers.emplace_back();
        const auto add = [&](std::string text, double number = std::nan("")) {
            table.rows.back().push_back(std::move(text));
            numbers.back().push_back(number);
        };
        add(groups[group_of[run.id]].label);
        add(std::to_string(run.id), static_cast<double>(run.id));
        add(std::to_string(run.seed), static_cast<double>(run.seed));
        add(std::string(status_name(run.status)));
        add(fmt::format("{:.0f}/{}", round, run.rounds), round);
        for (const std::string& metric : results) {
            add(metric_text(last, metric), last.contains(metric) ? last.at(metric) : std::nan(""));
        }
        add(join(run.annotation.tags, ", "));
        add(run.annotation.note);
        for (const std::string& key : keys) {
            const Value value = run.settings.has(key) ? run.settings.value(key) : Value{std::string("-")};
            add(value.text(), value.is_number() ? value.number() : std::nan(""));
        }
        add(run.device.empty() ? "-" : run.device);
    }
}

}  // namespace gradwire
