#include "core/runs/choice/selection.h"

#include <fmt/core.h>

#include <set>
#include <tuple>

#include "core/backend/device_profile.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/runs/choice/trials.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

Settings::Map columns_of(const RunRecord& run) {
    return {{"id", {run.id}},
            {"experiment", {run.experiment}},
            {"variant", {run.variant}},
            {"seed", Value::whole(run.seed)},
            {"backend", {run.backend}},
            {"tag", {join(run.annotation.tags, ", ")}},
            {"status", {std::string(status_name(run.status))}}};
}

Value field_of(const RunRecord& run, const std::string& key) {
    if (key.find('.') == std::string::npos) {
        return columns_of(run).at(key);
    }
    return run.settings.has(key) ? run.settings.value(key) : Value{};
}

bool matches(const std::string& key, const Value& stored, const std::string& typed) {
    const Value parsed = parse_toml_value(typed, {});
    if (stored.is_number() && parsed.is_number() && key != "compression.k") {  // There, 1 is not 1.0.
        return stored.number() == parsed.number();
    }
    if (key == "tag") {
        return std::ranges::count(Annotation::tags_in(stored.text()), lower_case(typed), lower_case) != 0;
    }
    if (key == "backend") {  // A run that was continued elsewhere names several.
        return (' ' + stored.text() + ',').find(' ' + lower_case(typed) + ',') != std::string::npos;
    }
    for (const Dimension dimension : {Dimension::bandwidth, Dimension::time}) {
        if (const auto amount = parse_quantity(typed, dimension);
            amount && quantity_text(*amount, dimension) == stored.text()) {
            return true;
        }
    }
    return !stored.empty() && (stored.toml() == parsed.toml() || lower_case(stored.text()) == lower_case(typed));
}

std::map<std::string, std::vector<std::string>> parse_conditions(const std::vector<std::string>& conditions) {
    std::vector<std::string> keys = all_keys();
    for (const auto& [column, value] : columns_of({})) {
        keys.push_back(column);
    }
    std::map<std::string, std::vector<std::string>> wanted;
    for (const std::string& condition : conditions) {
        const Place place{"--where " + one_line(condition)};
        const std::size_t equals = condition.find('=');
        if (equals == std::string::npos) {
            throw InputError(place, "write KEY=VALUE, as in --where compression.compressor=topk.");
        }
        const std::string key = lower_case(condition.substr(0, equals));
        if (std::ranges::count(keys, key) == 0) {
            throw InputError(place,
                             fmt::format("runs have no {}. Did you mean {}?", one_line(key), nearest_key(key, keys)));
        }
        wanted[key].push_back(condition.substr(equals + 1));
    }
    return wanted;
}

/// The settings in which the groups differ. One that some lack altogether counts only if it tells more apart.
std::vector<std::string> differing_keys(const std::vector<RunGroup*>& groups) {
    std::map<std::string, std::vector<std::string>> values;
    for (const RunGroup* group : groups) {
        for (const auto& [key, value] : group->settings().values()) {
            values[key].push_back(value.toml());
        }
    }
    std::vector<std::string> varied;
    std::vector<std::string> partial;
    for (const auto& [key, texts] : values) {
        if (std::ranges::adjacent_find(texts, std::not_equal_to{}) != texts.end()) {
            varied.push_back(key);
        } else if (texts.size() < groups.size()) {
            partial.push_back(key);
        }
    }
    const auto told_apart = [&] {
        std::set<std::string> distinct;
        for (const RunGroup* group : groups) {
            std::string values_text;
            for (const std::string& key : varied) {
                values_text += field_of(group->runs.front(), key).toml() + '\n';
            }
            distinct.insert(values_text);
        }
        return distinct.size();
    };
    for (const std::string& key : partial) {
        const std::size_t before = told_apart();
        varied.push_back(key);
        if (told_apart() == before) {
            varied.pop_back();
        }
    }
    return varied;
}

/// The backend of a run whose times were measured, which must not be averaged with another's; else empty.
std::string timed_on(const RunRecord& run) {
    return run.settings.is("network.device", measured_device) ? run.backend : "";
}

/// The tuned keys come last, and are named even where nothing else has the group's name.
std::vector<std::string> label_keys(const RunGroup& group, std::vector<std::string> differing) {
    std::set<std::string> tuned;
    for (const Candidacy& candidacy : group.runs.front().candidacies) {
        tuned.insert(candidacy.tuned.begin(), candidacy.tuned.end());
    }
    std::erase_if(differing, [&](const std::string& key) { return tuned.contains(key); });
    if (const Settings& settings = group.settings(); settings.has("method.name")) {  // It stands for the keys it fixes.
        const auto method = methods_of(named_methods).find(settings.text("method.name"));
        const Settings::Map fixed = method != methods_of(named_methods).end() && method->second.fixes != nullptr
                                        ? method->second.fixes(settings)
                                        : Settings::Map{};
        if (std::erase_if(differing, [&](const std::string& key) { return fixed.contains(key); }) != 0 &&
            std::ranges::count(differing, "method.name") == 0) {
            differing.insert(differing.begin(), "method.name");
        }
    }
    differing.insert(differing.end(), tuned.begin(), tuned.end());
    return differing;
}

void tell_apart(const std::vector<RunGroup*>& namesakes) {
    const std::vector<std::string> keys = differing_keys(namesakes);
    std::map<std::string, std::size_t> uses;
    for (RunGroup* group : namesakes) {
        const Settings& settings = group->settings();
        for (const std::string& key : label_keys(*group, keys)) {
            if (settings.has(key)) {
                group->label += ", " + setting_label(key, settings.value(key));
            }
        }
        ++uses[group->label];
    }
    for (RunGroup* group : namesakes) {
        if (uses[group->label] > 1) {  // Other data, or settings too long for a label.
            group->label += fmt::format(" (as run {})", group->runs.front().id);
        }
    }
}

}  // namespace

std::vector<RunRecord> select_runs(const Store& store, const std::vector<std::string>& conditions) {
    std::vector<RunRecord> runs = runs_with_contests(store);
    const Place place{store.path().string()};
    if (runs.empty()) {
        throw InputError(place, "the store has no runs yet.");
    }
    const auto wanted = parse_conditions(conditions);
    const std::map<RunId, std::string> labels =
        wanted.contains("variant") ? run_labels(runs) : std::map<RunId, std::string>{};
    for (const auto& [key, values] : wanted) {
        std::set<std::string> present;
        std::set<double> ids;  // There may be as many as runs.
        for (const std::string& typed : key == "id" ? values : std::vector<std::string>{}) {
            const Value parsed = parse_toml_value(typed, {});
            ids.insert(parsed.is_number() ? parsed.number() : 0);
        }
        std::erase_if(runs, [&, &key = key, &values = values](const RunRecord& run) {
            const Value field = key == "id" ? Value{run.id} : field_of(run, key);
            if (!field.empty() && present.size() < 12) {
                present.insert(one_line(field.toml()));
            }
            return key == "id"
                       ? !ids.contains(field.number())
                       : std::ranges::none_of(values, [&](const std::string& typed) {
                             return matches(key, field, typed) || (key == "variant" && labels.at(run.id) == typed);
                         });
        });
        if (runs.empty()) {
            throw InputError(place,
                             fmt::format("no run has {} = {}. Found: {}.", key, one_line(alternatives(values)),
                                         present.empty() ? "none" : join({present.begin(), present.end()}, ", ")));
        }
    }
    return runs;
}

bool names_runs(const std::vector<std::string>& conditions) { return parse_conditions(conditions).contains("id"); }

std::vector<RunGroup> group_runs(const std::vector<RunRecord>& runs) {
    std::vector<RunGroup> groups;
    std::map<std::tuple<std::string, std::string, std::string>, std::size_t> index_of;
    const bool one_experiment =
        std::ranges::adjacent_find(runs, std::not_equal_to{}, &RunRecord::experiment) == runs.end();
    std::set<std::string> timers;
    std::ranges::transform(runs, std::inserter(timers, timers.end()), timed_on);
    timers.erase("");
    const bool several_timers = timers.size() > 1;
    for (const RunRecord& run : runs) {
        const auto [entry, is_new] = index_of.try_emplace({run.experiment, run.identity, timed_on(run)}, groups.size());
        if (is_new) {
            const std::string& name = run.annotation.title.empty() ? run.variant : run.annotation.title;
            groups.push_back({one_experiment ? name : run.experiment + ": " + name});
            if (several_timers && !timed_on(run).empty()) {
                groups.back().label += " on " + timed_on(run);
            }
        }
        groups[entry->second].runs.push_back(run);
    }
    std::map<std::string, std::vector<RunGroup*>> by_label;
    for (RunGroup& group : groups) {
        by_label[group.label].push_back(&group);
    }
    for (const auto& [label, namesakes] : by_label) {
        tell_apart(namesakes);
    }
    return groups;
}

std::vector<std::string> differing_settings(const std::vector<RunRecord>& runs) {
    std::map<std::string, std::pair<std::string, std::size_t>> first_values;  // With how many runs have that value.
    for (const RunRecord& run : runs) {
        for (const auto& [key, value] : run.settings.values()) {
            const std::string text = value.toml();
            auto& [first, alike] = first_values.try_emplace(key, text, 0).first->second;
            alike += first == text ? 1 : 0;
        }
    }
    std::vector<std::string> keys;
    for (const auto& [key, first] : first_values) {
        if (first.second != runs.size()) {
            keys.push_back(key);
        }
    }
    return keys;
}

std::vector<RunRecord> first_runs(const std::vector<RunGroup>& groups) {
    return transformed(groups, [](const RunGroup& group) { return group.runs.front(); });
}

std::vector<std::size_t> pen_numbers(const Store& store, const std::vector<RunGroup>& groups) {
    const auto experiment_of = [](const RunGroup& group) { return group.runs.front().experiment; };
    // Runs that were timed on different backends share an identity.
    const bool are_alike =
        std::ranges::adjacent_find(groups, std::not_equal_to{}, experiment_of) == groups.end() &&
        std::ranges::all_of(groups, [](const RunGroup& group) { return timed_on(group.runs.front()).empty(); });
    if (!are_alike || groups.empty()) {
        return indices_below(groups.size());
    }
    std::map<std::string, std::size_t> pens;
    const auto pen_of = [&](const std::string& identity) {
        return pens.try_emplace(identity, pens.size()).first->second;
    };
    std::ranges::for_each(store.identities(experiment_of(groups.front())), pen_of);
    return transformed(groups, [&](const RunGroup& group) { return pen_of(group.runs.front().identity); });
}

std::map<RunId, std::string> run_labels(const std::vector<RunRecord>& runs) {
    std::map<std::string, std::vector<RunRecord>> by_experiment;
    for (const RunRecord& run : runs) {
        by_experiment[run.experiment].push_back(run);
    }
    std::map<RunId, std::string> labels;
    for (const auto& [experiment, own_runs] : by_experiment) {
        for (const RunGroup& group : group_runs(own_runs)) {
            std::ranges::for_each(group.runs, [&](const RunRecord& run) { labels[run.id] = group.label; });
        }
    }
    return labels;
}

}  // namespace gradwire
