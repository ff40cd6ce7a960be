
#include <fmt/core.h>

#include <algorithm>

#include "core/backend/device_profile.h"
#include "core/base/support/text.h"
#include "core/methods/part.h"
#include "core/models/metrics.h"
#include "core/runs/experiment/keys.h"
#include "core/runs/experiment/tuning.h"

namespace gradwire {
namespace {

std::vector<std::string> option_cells(const Option& option) {
    std::string condition = option.condition.holds == nullptr ? "" : " Only " + option.condition.text + '.';
    for (const auto& [when, value, factor] : option.special_presets) {
        condition += fmt::format(" The default is {} {}.", value.toml(), when.text);
    }
    return {option.key, option.is_required ? "required" : option.preset.toml(),
            fmt::format("{}{} Takes {}.", option.help, condition, option.accepted())};
}

TextTable key_table() {
    TextTable table{{{"key"}, {"default"}, {"meaning"}}};
    for (const Family* family : run_families) {
        table.rows.push_back(option_cells(selector_of(*family)));
    }
    for (const std::vector<Option>& options : {common_options(), tuning_options()}) {
        std::ranges::transform(options, std::back_inserter(table.rows), option_cells);
    }
    return table;
}

TextTable family_table(const Family& family) {
    TextTable table{{{std::string(family.noun)}, {"option"}, {"default"}, {"meaning"}}};
    for (const auto& [name, method] : methods_of(family)) {
        table.rows.push_back({name, "", "", method.help + (method.source.empty() ? "" : " (" + method.source + ')')});
        table.rows.back().back() += method.parts.empty() ? "" : " Its parts: " + join(method.parts, ", ") + '.';
        for (const Option& option : method.options) {
            std::vector<std::string>& row = table.rows.emplace_back(option_cells(option));
            row.emplace(row.begin());
        }
        for (const auto& [key, preset] : method.presets) {
            table.rows.push_back(
                {"", key.substr(key.rfind('.') + 1), preset.toml(), "Its own default for " + key + '.'});
        }
    }
    return table;
}

TextTable device_table() {
    TextTable table{{{"device"}, {"GFLOP/s", true}, {"codec throughput", true}, {"stands for"}}};
    for (const DeviceProfile& device : device_profiles) {
        table.rows.push_back({std::string(device.name), fmt::format("{:g}", device.flops_per_second / 1e9),
                              bytes_text(device.bytes_per_second) + "/s", std::string(device.help)});
    }
    table.rows.push_back({std::string(measured_device), "", "", "the machine that runs the experiment"});
    return table;
}

TextTable metric_table() {
    TextTable table{{{"metric"}, {"meaning"}}};
    for (const MetricInfo& metric : known_metrics()) {
        table.rows.push_back({std::string(metric.name), std::string(metric.help)});
    }
    return table;
}

}  // namespace

std::vector<ReferenceTopic> reference_topics() {
    std::vector<ReferenceTopic> topics{{"keys", key_table()}};
    for (const Family* family : {&models, &layer_types, &optimizers, &schedules, &compressors, &algorithms,
                                 &named_methods, &reducers, &attacks}) {
        topics.push_back({std::string(family->noun) + 's', family_table(*family)});
    }
    topics.push_back({"parts", part_table()});
    topics.push_back({"devices", device_table()});
    topics.push_back({"metrics", metric_table()});
    return topics;
}

}  // namespace gradwire
