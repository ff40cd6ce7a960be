#include "core/models/tasks/client_report.h"

#include "core/data/split.h"

namespace gradwire {

std::vector<ClientReport> report_clients(const Dataset& data, const Split& split,
                                         const std::vector<std::int32_t>& predictions, bool is_natural) {
    const std::vector<std::uint32_t>& examples = split.examples();
    const auto is_right = [&](std::size_t i) { return predictions[i] == data.labels[examples[i]] ? 1U : 0U; };
    std::vector<ClientReport> reports(split.workers());
    std::map<std::int32_t, ClientReport*> report_of;
    for (std::size_t worker = 0; worker < reports.size(); ++worker) {
        ClientReport& report = reports[worker];
        report.name = std::to_string(worker + 1);
        for (std::size_t i = split.share_begins()[worker]; i < split.share_begins()[worker + 1]; ++i) {
            ++report.label_counts[data.class_names[static_cast<std::size_t>(data.labels[examples[i]])]];
            ++report.examples;
            report.correct += is_right(i);
        }
        if (is_natural) {
            const std::int32_t client = data.clients[examples[split.share_begins()[worker]]];
            report.name = data.client_names[static_cast<std::size_t>(client)];
            report_of[client] = &report;
        }
    }
    for (std::size_t i = examples.size() - split.test_count(); i < examples.size() && is_natural; ++i) {
        if (const auto owner = report_of.find(data.clients[examples[i]]); owner != report_of.end()) {
            ++owner->second->test_examples;
            owner->second->test_correct += is_right(i);
        }
    }
    return reports;
}

}  // namespace gradwire
