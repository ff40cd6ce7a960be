#include <fmt/core.h>

#include <cmath>

#include "core/analysis/search/search.h"
#include "core/base/support/text.h"
#include "core/methods/link/channel.h"
#include "core/runs/choice/quality.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

constexpr const char* rate_key = "optimizer.learning_rate";
constexpr std::array rate_factors{1.0, 2.0, 0.5, 4.0, 0.25, 8.0, 0.125};

constexpr std::string_view usual_methods = R"(data-parallel = [
    { name = "uncompressed" },
    { name = "1-bit", compression = { compressor = "onebit", error_feedback = "vanilla", two_way = true } },
    { name = "top-k 1%", compression = { compressor = "topk", k = 0.01, error_feedback = "vanilla", two_way = true } },
    { name = "PowerSGD rank 2", compression = { compressor = "powersgd", rank = 2 } },
    { name = "local SGD", method = { name = "local-sgd", sync_every = 16 } },
    { name = "DiLoCo", method = { name = "diloco", sync_every = 16 } },
    { name = "SparseLoCo", method = { name = "sparseloco" } },
]
federated = [
    { name = "FedAvg" },
    { name = "FedAdam", federated = { algorithm = "fedadam" } },
    { name = "SCAFFOLD", federated = { algorithm = "scaffold" } },
    { name = "FedAvg, 1-bit", compression = { compressor = "onebit", error_feedback = "vanilla", two_way = true } },
    { name = "FedAvg, top-k 1%", compression = { compressor = "topk", k = 0.01, error_feedback = "vanilla", two_way = true } },
])";

/// Resolved again, as its exported file would be.
Setup with_changes(const Setup& setup, const std::vector<std::string>& assignments) {
    const Setup changed =
        parse_experiment(single_run_toml("search", setup.variant, 1, setup.settings), "the search", assignments)
            .setups.at(0);
    Settings::Map values = changed.settings.values();
    for (auto& [key, value] : values) {  // Messages are about the user's file.
        value.place = setup.settings.has(key) ? setup.settings.value(key).place : Place{};
    }
    return {setup.variant, setup.label, {std::move(values), setup.settings.place_of("")}, setup.swept};
}

/// For an experiment that names no method. Those that do not go with its other settings become notes.
std::vector<Setup> usual_setups(const SearchRequest& request, const Setup& plain, std::vector<std::string>& notes) {
    const Value lists = parse_toml(usual_methods, "the usual methods");
    const Value* variants = lists.find(plain.settings.text("training.mode"));
    if (variants == nullptr) {
        return {plain};
    }
    std::vector<Setup> setups;
    for (const Value& variant : std::get<Value::List>(variants->data)) {
        Value document = request.document;
        std::get<Value::Table>(document.data).push_back({"variant", {Value::List{variant}}});
        try {
            std::ranges::copy(make_experiment(document, request.file, request.assignments).setups,
                              std::back_inserter(setups));
        } catch (const InputError& error) {
            notes.push_back(fmt::format("A usual method is left out. {}", error.what()));
        }
    }
    return setups;
}

std::vector<Contender> at_several_rates(const Contender& own) {
    if (!own.setup.settings.value(rate_key).is_number()) {
        return {own};
    }
    return transformed(rate_factors, [&](double factor) {
        Setup scaled =
            with_changes(own.setup, {fmt::format("{}={:.6g}", rate_key, factor * own.setup.settings.real(rate_key))});
        scaled.label += ", " + setting_label(rate_key, scaled.settings.value(rate_key));
        scaled.swept.emplace_back(rate_key);
        return Contender{own.method, scaled, own.rounds, factor};
    });
}

}  // namespace

SearchSpace make_search_space(const SearchRequest& request, Backend& backend, Inputs& inputs) {
    const Experiment given = make_experiment(request.document, request.file, request.assignments);
    const Settings& first = given.setups.front().settings;
    SearchSpace space{given.name, given.seeds, quality_metric(first)};
    if (space.seeds.size() == 1) {  // One seed has no margin.
        space.seeds = {given.seeds[0], given.seeds[0] + 1, given.seeds[0] + 2};
    }
    const bool validates = space.metric.starts_with("test_");
    space.metric = validates ? "validation_" + space.metric.substr(5) : space.metric;
    const bool names_methods = request.document.find("variant") != nullptr || compresses(first) ||
                               !sends_everything(first) || first.has("method.name") ||
                               (first.has("federated.algorithm") && !first.is("federated.algorithm", "fedavg"));
    std::map<std::string, std::size_t> method_at;
    std::vector<std::vector<Contender>> methods;
    for (Setup setup : names_methods ? given.setups : usual_setups(request, given.setups.front(), space.notes)) {
        if (task_of(setup.settings) != task_of(first)) {
            throw InputError(
                Place{request.file.string()},
                one_line(fmt::format(R"(a search is for one task, but "{}" has other data or another split than "{}".)",
                                     setup.label, given.setups.front().label)));
        }
        if (validates && setup.settings.has("data.validation") && setup.settings.real("data.validation") == 0) {
            setup = with_changes(setup, {"data.validation=0.1"});
        }
        try {
            const Experiment alone{space.name,
                                   {space.seeds[0]},
                                   {setup},
                                   {},
                                   false,
                                   {},
                                   validates ? std::optional(Tuning{"auto"}) : std::nullopt};
            Plan plan = make_plan(alone, backend, Aim::run, std::exchange(inputs, {}));
            inputs = std::move(plan.inputs);
            const std::string contest =
                given.tuning.value_or(Tuning{}).contest_of(setup.variant, setup.settings, setup.swept);
            const std::size_t method = method_at.try_emplace(contest, methods.size()).first->second;
            methods.resize(method_at.size());
            methods[method].push_back({method, setup, plan.runs.at(0).record.rounds});
        } catch (const InputError& error) {
            if (names_methods || methods.empty()) {
                throw;
            }
            space.notes.push_back(fmt::format("A usual method is left out. {}", error.what()));
        }
    }
    for (std::vector<Contender>& swept : methods) {
        swept = swept.size() == 1 ? at_several_rates(swept[0]) : swept;
    }
    for (std::size_t turn = 0; turn < std::ranges::max(methods, {}, &std::vector<Contender>::size).size(); ++turn) {
        for (const std::vector<Contender>& swept : methods) {
            if (turn < swept.size()) {
                space.contenders.push_back(swept[turn]);
            }
        }
    }
    return space;
}

Setup shortened(const Contender& contender, std::size_t rounds) {
    const Settings& settings = contender.setup.settings;
    const auto scaled = [&](const Value& round) {
        return Value::whole(static_cast<std::uint64_t>(
            std::ceil(round.number() * static_cast<double>(rounds) / static_cast<double>(contender.rounds))));
    };
    std::vector<std::string> assignments{fmt::format("training.rounds={}", rounds),
                                         fmt::format("training.evaluate_every={}", rounds)};
    for (const char* key : {"optimizer.schedule.warmup", "compression.start_round", "method.freeze_after"}) {
        if (settings.has(key) && settings.value(key).is_number()) {
            assignments.push_back(fmt::format("{}={}", key, scaled(settings.value(key)).toml()));
        }
    }
    if (settings.has("optimizer.schedule.rounds")) {
        Value::List steps = transformed(settings.list("optimizer.schedule.rounds"), scaled);
        steps.erase(std::ranges::unique(steps, {}, &Value::number).begin(), steps.end());
        assignments.push_back("optimizer.schedule.rounds=" + Value{steps}.toml());
    }
    return with_changes(contender.setup, assignments);
}

}  // namespace gradwire
