#include "app/desktop/design/fields.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/support/text.h"
#include "core/runs/experiment/keys.h"
#include "core/runs/experiment/resolve.h"
#include "core/runs/experiment/tuning.h"

namespace gradwire {
namespace {

constexpr std::size_t most_probed_values = 32;
const std::vector<std::string> group_order{"experiment", tuning_table,  "data",      "model",
                                           "training",   "method",      "optimizer", "compression",
                                           "federated",  "aggregation", "embedding", "network"};

/// Lays one key over `given`, and says what is wrong with it, if anything.
std::string lay_over(Settings::Map& given, const std::string& key, const Value& value) {
    try {
        override_settings(given, checked_overrides(Settings::flatten({Value::Table{{key, value}}}), ""));
        return "";
    } catch (const InputError& error) {
        return error.what();
    }
}

Value::List items_of(const Value& list) {
    return list.as<Value::List>() != nullptr ? *list.as<Value::List>() : Value::List{};
}

/// The valid settings of the layer and of the base beneath it, without their sweeps.
Settings::Map given_in(const Draft& draft, std::size_t layer) {
    Settings::Map given = layer == base_layer ? Settings::Map{} : given_in(draft, base_layer);
    for (const auto& [key, value] : draft.layers()[layer]) {
        lay_over(given, key, value);
    }
    return given;
}

/// Adds what applies at some point of the layer's sweep, varying one key at a time.
void add_applicable(std::vector<Option>& options, const Draft& draft, std::size_t layer) {
    Settings::Map first = given_in(draft, layer);
    Settings::Map sweep = draft.layers()[layer];
    sweep.insert(draft.layers()[base_layer].begin(), draft.layers()[base_layer].end());
    std::erase_if(sweep,
                  [](const auto& axis) { return unswept(axis.first) == axis.first || items_of(axis.second).empty(); });
    for (const auto& [key, list] : sweep) {
        lay_over(first, unswept(key), items_of(list).front());
    }
    std::vector<Settings::Map> points{first};
    for (const auto& [key, list] : sweep) {
        const Value::List values = items_of(list);
        for (std::size_t index = 1; index < std::min(values.size(), most_probed_values); ++index) {
            lay_over(points.emplace_back(first), unswept(key), values[index]);
        }
    }
    for (const Settings::Map& point : points) {
        std::size_t next = options.size();  // A further option goes behind the one that it follows at its own point.
        for (Option& option : applicable_options(point)) {
            auto known = std::ranges::find(options, option.key, &Option::key);
            if (known == options.end()) {
                known = options.insert(options.begin() + static_cast<std::ptrdiff_t>(next), std::move(option));
            }
            next = static_cast<std::size_t>(known - options.begin()) + 1;
        }
    }
}

/// For a key that is set although it does not apply. One that no option describes is edited as TOML.
Option stray_option(const std::string& key) { return option_named(key).value_or(Option::layers(key, "")); }

std::vector<Field> experiment_fields(const Draft& draft) {
    Option name = Option::column("name", "What the results are stored under; by default the file's name.");
    name.preset = {draft.file().stem().string()};
    std::vector<Option> options{
        name, Option::integer("seeds", {}, Range::between(0, 1e15), "Every setting runs once with each.").list("[1]")};
    if (draft.is_tuned()) {
        std::ranges::copy(tuning_options(), std::back_inserter(options));
    }
    std::vector<Field> fields;
    for (const Option& option : options) {
        const Value own = draft.value(base_layer, option.key);
        fields.push_back({option, group_order[fields.size() < 2 ? 0 : 1], own, option.preset, !own.empty()});
    }
    return fields;
}

Field setting_field(const Draft& draft, std::size_t layer, const Option& option, const Settings::Map& given) {
    const std::string& key = option.key;
    const Value value = draft.value(layer, key);
    const Value sweep = draft.value(layer, swept(key));
    const Value base_sweep = layer == base_layer ? Value{} : draft.value(base_layer, swept(key));
    Field field{option, key.substr(0, key.find('.'))};
    field.is_set = !value.empty() || !sweep.empty();
    field.is_sweep = !sweep.empty() || !base_sweep.empty();
    field.can_switch_sweep = base_sweep.empty();  // The base's sweep would replace a variant's single value.
    field.own = field.is_sweep ? sweep : value;
    field.inherited = layer == base_layer || !base_sweep.empty() ? base_sweep : draft.value(base_layer, key);
    field.inherits_base = !field.inherited.empty();
    if (!field.inherits_base) {
        field.inherited = given.contains(key) && value.empty() ? given.at(key) : option.preset;
    }
    Settings::Map probe = given;
    override_settings(probe, {{key, {}}});
    if (!given.contains(key) && probe.size() == given.size() && base_sweep.empty()) {
        field.inherited = {};  // Its rival is given in its place.
    }
    for (const Value& item : field.is_sweep ? items_of(sweep) : Value::List(value.empty() ? 0 : 1, value)) {
        field.error =
            field.error.empty() ? trace_remark(lay_over(probe, key, item), draft.file(), nullptr).text : field.error;
    }
    return field;
}

/// Within a group, the keys of inner tables such as the schedule come last.
std::vector<Field> in_groups(const std::vector<Field>& fields) {
    std::multimap<std::pair<std::ptrdiff_t, std::ptrdiff_t>, Field> ranked;
    for (Field field : fields) {
        const auto group = std::ranges::find(group_order, field.group);
        field.group = group == group_order.end() ? "other" : *group;
        ranked.emplace(std::pair(group - group_order.begin(), std::ranges::count(field.option.key, '.')), field);
    }
    std::vector<Field> ordered;
    std::ranges::transform(ranked, std::back_inserter(ordered), [](const auto& entry) { return entry.second; });
    return ordered;
}

bool stands_at(const Value& value, const std::string& place) {
    const auto* table = value.as<Value::Table>();
    return value.place.text() == place ||
           std::ranges::any_of(items_of(value), [&](const Value& item) { return stands_at(item, place); }) ||
           (table != nullptr &&
            std::ranges::any_of(*table, [&](const Entry& entry) { return stands_at(entry.value, place); }));
}

}  // namespace

std::vector<Field> fields_of(const Draft& draft, std::size_t layer) {
    std::vector<Option> options;
    add_applicable(options, draft, layer);
    for (std::size_t variant = 1; layer == base_layer && variant < draft.layers().size(); ++variant) {
        add_applicable(options, draft, variant);
    }
    const Settings::Map given = given_in(draft, layer);
    std::vector<Field> fields = layer == base_layer ? experiment_fields(draft) : std::vector<Field>{};
    for (const Option& option : options) {
        fields.push_back(setting_field(draft, layer, option, given));
    }
    for (const auto& [written, value] : draft.layers()[layer]) {
        const std::string key = unswept(written);
        if (written != "name" && !value.is_empty_table() &&
            std::ranges::none_of(fields, [&](const Field& field) { return field.option.key == key; })) {
            Field& stray = fields.emplace_back(setting_field(draft, layer, stray_option(key), given));
            stray.applies = stray.option.help.empty() && stray.error.empty();  // A sweep over whole tables.
        }
    }
    return in_groups(fields);
}

void set_field(Draft& draft, std::size_t layer, const Field& field, const Value& value) {
    const std::string& key = field.option.key;
    draft.set(layer, field.is_sweep ? swept(key) : key, value);
    draft.set(layer, field.is_sweep ? key : swept(key), {});
}

void switch_sweep(Draft& draft, std::size_t layer, const Field& field) {
    const Value& now = field.own.empty() ? field.inherited : field.own;
    Field switched = field;
    switched.is_sweep = !field.is_sweep;
    if (switched.is_sweep) {
        set_field(draft, layer, switched, {Value::List(now.empty() ? 0 : 1, now)});
    } else {
        set_field(draft, layer, switched, items_of(now).empty() ? Value{} : items_of(now).front());
    }
}

Remark trace_remark(const std::string& message, const Path& file, const Draft* draft) {
    Remark remark{message};
    std::string place;
    if (const std::string source = file.string(); message.starts_with(source + ':')) {
        place = message.substr(0, message.find(": ", source.size()));
        remark.text = message.substr(std::min(message.size(), place.size() + 2));
        remark.line = place == source ? 0 : std::strtoul(place.c_str() + source.size() + 1, nullptr, 10);
    }
    remark.key = remark.text.substr(0, remark.text.find(' '));  // All there is to go by for a default.
    for (std::size_t layer = 0; draft != nullptr && layer < draft->layers().size(); ++layer) {
        bool holds_it = false;
        for (const auto& [key, value] : draft->layers()[layer]) {
            if (remark.line != 0 && stands_at(value, place)) {
                remark.key = unswept(key);
                holds_it = true;
            }
        }
        remark.stands_in_base = remark.stands_in_base || (holds_it && layer == base_layer);
        const std::string mention = "(In variant " + Value{draft->variant_name(layer)}.toml() + ".)";
        if (layer != base_layer && (holds_it || message.ends_with(mention))) {
            remark.layer = layer;
        }
    }
    return remark;
}

}  // namespace gradwire
