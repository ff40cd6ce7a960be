#include "core/runs/experiment/tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/base/support/text.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

constexpr const char* tune_key = "select.tune";

/// These choose a method, which is what an experiment asks about.
constexpr std::array optimizer_methods{"optimizer.name",     "optimizer.momentum_at", "optimizer.weight_decay_mode",
                                       "optimizer.decay_on", "optimizer.semantics",   "optimizer.state_dtype"};

bool sets_steps(const std::string& key) {
    return key.starts_with("optimizer.")
               ? std::ranges::count(optimizer_methods, key) == 0
               : key.starts_with("federated.server_") || key == "federated.mu" || key.starts_with("method.outer_");
}

bool is_covered_by(const std::string& key, const std::string& key_or_table) {
    return (key + '.').starts_with(key_or_table + '.');
}

void check_tuned_keys(const Value& given) {
    const auto* items = given.as<Value::List>();
    if (items == nullptr ||
        std::ranges::any_of(*items, [](const Value& item) { return item.as<std::string>() == nullptr; })) {
        throw InputError(given.place, fmt::format(R"({} is {}, but must be a list of keys in quotes, such as )"
                                                  R"(["optimizer.learning_rate"].)",
                                                  tune_key, given.toml().substr(0, 200)));
    }
    for (const Value& item : *items) {
        const std::string name = lower_case(item.text());
        if (std::ranges::none_of(all_keys(), [&](const std::string& key) { return is_covered_by(key, name); })) {
            throw InputError(given.place, fmt::format("{} lists {}, which is not a setting. Did you mean {}?", tune_key,
                                                      item.toml().substr(0, 200), nearest_key(name, all_keys())));
        }
    }
}

}  // namespace

bool Tuning::tunes(const std::string& key) const {
    return listed.empty()
               ? sets_steps(key)
               : std::ranges::any_of(listed, [&](const std::string& name) { return is_covered_by(key, name); });
}

std::string Tuning::contest_of(const std::string& variant, const Settings& settings,
                               const std::vector<std::string>& swept) const {
    std::string text = Value{variant}.toml();
    for (const std::string& key : swept) {
        text += tunes(key) ? "" : fmt::format(" {}={}", key, settings.value(key).toml());
    }
    return text;
}

std::vector<Option> tuning_options() {
    return {
        Option::choice("select.metric",
                       {"auto", "validation_accuracy", "validation_loss", "validation_mrr", "validation_hits_at_10",
                        "validation_rmse", "suboptimality"},
                       "Picks the best tuned values by this, at the last round. Only the winners run on all seeds."),
        Option::integer("select.seeds", 1, Range::between(1, 10'000),
                        "How many of the first seeds every setting is tried on."),
        Option::column(tune_key,
                       "The swept keys or tables to tune, for each combination of the others. By default the rates, "
                       "momenta, betas, epsilons, weight decay, clipping, schedule and mu.")
            .list("")};
}

std::optional<Tuning> take_tuning(Settings::Map& values, std::size_t seeds) {
    const auto is_own = [](const auto& entry) { return entry.first == "select" || entry.first.starts_with("select."); };
    if (std::ranges::none_of(values, is_own)) {
        return std::nullopt;
    }
    if (values.contains(tune_key)) {
        check_tuned_keys(values.at(tune_key));
    }
    Settings chosen;
    for (const Option& option : tuning_options()) {
        auto given = values.extract(option.key);
        chosen.set(option.key, given.empty() ? option.preset : option.checked(given.mapped(), option.key));
    }
    for (const auto& entry : values) {
        if (is_own(entry) && (entry.first != "select" || !entry.second.is_empty_table())) {
            throw InputError(
                entry.second.place,
                one_line(entry.first) + " is not a setting. The table [select] takes metric, seeds and tune.");
        }
    }
    values.erase("select");
    if (chosen.count("select.seeds") > seeds) {
        chosen.refuse("select.seeds", fmt::format("but the experiment has only {}.", counted(seeds, "seed")));
    }
    Tuning tuning{chosen.text("select.metric"), chosen.count("select.seeds")};
    if (!chosen.value(tune_key).empty()) {
        std::ranges::transform(chosen.list(tune_key), std::back_inserter(tuning.listed),
                               [](const Value& item) { return lower_case(item.text()); });
    }
    return tuning;
}

}  // namespace gradwire
