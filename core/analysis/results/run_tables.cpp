#include "core/analysis/results/run_sheet.h"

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

TextTable update_table(std::vector<ClientUpdates> clients) {
    const std::size_t all = sum_of(clients, &ClientUpdates::updates);
    std::ranges::sort(clients, {}, [](const ClientUpdates& client) {
        return std::tuple(client.updates, client.name.size(), client.name);
    });
    TextTable table{{{"client"}, {"updates", true}, {"share", true}, {"mean staleness", true}}};
    for (std::size_t i = 0; i < clients.size(); ++i) {
        if (const ClientUpdates& client = clients[i];
            i < clients_at_each_end || i + clients_at_each_end >= clients.size()) {
            table.rows.push_back(
                {client.name, std::to_string(client.updates), accuracy_text(client.updates, all),
                 client.updates == 0 ? "-" : fmt::format("{:.1f}", share_of(client.staleness, client.updates))});
        }
    }
    if (table.rows.size() < clients.size()) {
        table.notes.push_back(
            fmt::format("Those of {} with the fewest and the most updates. The store's view `client_updates` has all.",
                        counted(clients.size(), "client")));
    }
    return table;
}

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

TextTable shard_table(const std::vector<ShardReport>& shards) {
    TextTable table{{{"table"},
                     {"shards", true},
                     {"rows each", true},
                     {"gradients received", true},
                     {"rows updated", true},
                     {"busiest", true}}};
    for (auto first = shards.begin(), end = first; first != shards.end(); first = end) {
        end = std::find_if(first, shards.end(), [&](const ShardReport& shard) { return shard.table != first->table; });
        const std::ranges::subrange own(first, end);
        const auto span_of = [&](std::size_t ShardReport::* count) {
            const auto [low, high] = std::ranges::minmax(own, {}, count);
            return low.*count == high.*count ? std::to_string(low.*count)
                                             : fmt::format("{} to {}", low.*count, high.*count);
        };
        table.rows.push_back({first->table, std::to_string(own.size()), span_of(&ShardReport::rows),
                              span_of(&ShardReport::received), span_of(&ShardReport::updated),
                              std::to_string(std::ranges::max(own, {}, &ShardReport::received).shard)});
    }
    table.notes.emplace_back("The store's view `shards` has every shard.");
    return table;
}

TextTable trial_table(const std::vector<Trial>& trials) {
    TextTable table{{{"variant"},
                     {"seed", true},
                     {"bytes", true},
                     {"reply", true},
                     {"recovery error", true},
                     {"accumulated error", true},
                     {"measured encode", true},
                     {"measured decode", true}}};
    for (const Trial& trial : trials) {
        const TensorTrial all = trial.total();
        table.rows.push_back({trial.label, std::to_string(trial.seed), bytes_text(all.bytes),
                              bytes_text(all.reply_bytes), metric_text(all.step_errors.relative(), Unit::plain),
                              metric_text(all.accumulated.relative(), Unit::plain), seconds_text(all.encode_seconds),
                              seconds_text(all.decode_seconds)});
    }
    const Trial& first = trials.front();
    table.notes.push_back(fmt::format(
        "Errors are over {} of {}, and do not prove final accuracy. Bytes and times are one worker's in one step ({}).",
        counted(first.steps, "step"), counted(first.workers, "worker"), first.device));
    return table;
}

std::string tensor_csv(const std::vector<Trial>& trials) {
    std::string out =
        "variant,seed,tensor,shape,bytes,reply_bytes,recovery_error,accumulated_error,encode_seconds,decode_seconds\n";
    for (const Trial& trial : trials) {
        for (const TensorTrial& one : trial.tensors) {
            out += fmt::format("{},{},{},{},{},{},{},{},{},{}\n", csv_text(trial.label), trial.seed,
                               csv_text(one.tensor.name), csv_text(shape_text(one.tensor.shape)), one.bytes,
                               one.reply_bytes, one.step_errors.relative(), one.accumulated.relative(),
                               one.encode_seconds, one.decode_seconds);
        }
    }
    return out;
}

Value describe_run(const RunRecord& run, const Metrics& last) {
    Value::Table metrics;
    for (const auto& [name, value] : last) {
        metrics.push_back({name, name == "round" ? Value::whole(static_cast<std::uint64_t>(value)) : Value{value}});
    }
    return {Value::Table{{"id", {run.id}},
                         {"experiment", {run.experiment}},
                         {"variant", {run.variant}},
                         {"seed", Value::whole(run.seed)},
                         {"status", {std::string(status_name(run.status))}},
                         {"message", {run.message}},
                         {"backend", {run.backend}},
                         {"device", {run.device}},
                         {"version", {run.version}},
                         {"created", {run.created}},
                         {"rounds", Value::whole(run.rounds)},
                         {"metrics", {std::move(metrics)}},
                         {"config", run.config()}}};
}

}  // namespace gradwire
