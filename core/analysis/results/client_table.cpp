#include "core/analysis/results/client_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/support/text.h"
#include "core/models/metrics.h"

namespace gradwire {
namespace {

constexpr std::size_t clients_at_each_end = 6;

double share_of(std::size_t part, std::size_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

std::string accuracy_text(std::size_t correct, std::size_t examples) {
    return examples == 0 ? "-" : metric_text(share_of(correct, examples), Unit::fraction);
}

std::string frequent_labels(const ClientReport& client) {
    std::vector<std::pair<std::string, std::size_t>> counts(client.label_counts.begin(), client.label_counts.end());
    std::ranges::sort(counts, {}, [](const auto& count) { return std::pair(~count.second, count.first); });
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < std::min<std::size_t>(counts.size(), 3); ++i) {
        parts.push_back(fmt::format("{}: {}", counts[i].first, counts[i].second));
    }
    return join(parts, ", ") + (counts.size() > parts.size() ? ", …" : "");
}

}  // namespace

TextTable client_table(std::vector<ClientReport> clients) {
    const std::size_t all = clients.size();
    std::erase_if(clients, [](const ClientReport& client) { return client.examples == 0; });
    std::ranges::sort(clients, {}, [](const ClientReport& client) {
        return std::pair(share_of(client.correct, client.examples), client.name);
    });
    TextTable table{
        {{"client"}, {"examples", true}, {"accuracy on them", true}, {"on its test examples", true}, {"labels"}}};
    for (std::size_t i = 0; i < clients.size(); ++i) {
        const ClientReport& client = clients[i];
        if (i < clients_at_each_end || i + clients_at_each_end >= clients.size()) {
            table.rows.push_back({client.name, std::to_string(client.examples),
                                  accuracy_text(client.correct, client.examples),
                                  accuracy_text(client.test_correct, client.test_examples), frequent_labels(client)});
        }
    }
    if (table.rows.size() < all) {
        table.notes.push_back(fmt::format(
            "The worst and best of {} with examples. The store's views `clients` and `client_labels` have all {}.",
            counted(clients.size(), "client"), all));
    }
    return table;
}

}  // namespace gradwire
