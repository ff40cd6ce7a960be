#include "core/base/settings/option.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/settings/catalog.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

/// The method that a table names, with its options. `noun` is what the table is, and `own` are keys left to the caller.
Value::Table checked_method(const Value& table, const Family& family, const std::string& noun, const char* example,
                            std::vector<std::string> own) {
    const std::string selector(family.selector);
    const Value* name = table.find(selector);
    if (name == nullptr) {
        throw InputError(table.place, fmt::format("a {} must be a table with a {}, such as {}, but this one is {}.",
                                                  noun, selector, example, table.toml().substr(0, 200)));
    }
    Value::Table checked{{selector, selector_of(family).checked(*name, fmt::format("the {}'s {}", noun, selector))}};
    const Method& method = methods_of(family).at(checked.front().value.text());
    if (method.reach == Method::Reach::chosen_values) {
        own.emplace_back("values");
    }
    std::ranges::transform(method.options, std::back_inserter(own), &Option::key);
    for (const auto& [key, value] : *table.as<Value::Table>()) {
        if (key != selector && std::ranges::count(own, key) == 0) {
            throw InputError(
                value.place,
                fmt::format(
                    "{} has no option {}. {}",
                    &family == &layer_types ? "a " + method.name + " layer" : "a " + noun + " with " + method.name, key,
                    &family == &compressors
                        ? "It takes " + alternatives(own, "and") + "; all else stands in [compression]."
                    : own.empty() ? "It takes none."
                                  : "Did you mean " + nearest(key, own) + '?'));
        }
    }
    Settings so_far;
    for (const Option& option : method.options) {
        const Value* given = table.find(option.key);
        if (given == nullptr && option.is_required) {
            throw InputError(table.place,
                             fmt::format("a {} {} needs {}: {}.", method.name, noun, option.key, option.accepted()));
        }
        if (const Value value = given != nullptr ? option.checked(*given, option.key) : option.preset_for(so_far);
            !value.empty()) {
            so_far.set(family.key(option.key), value);
            checked.push_back({option.key, value});
        }
    }
    if (const Value* values = table.find("values")) {
        checked.push_back(
            {"values",
             {checked_method(*values, value_coders, "value coder", R"({ compressor = "fp16" })", {}), values->place}});
    }
    return checked;
}

Value checked_layer(const Value& layer) {
    return {checked_method(layer, layer_types, "layer", R"({ type = "relu" })", {}), layer.place};
}

Value checked_rule(const Value& rule) {
    Value::Table checked =
        checked_method(rule, compressors, "rule", R"({ match = "*.bias", compressor = "none" })", {"match"});
    const Value* pattern = rule.find("match");
    if (pattern == nullptr || pattern->as<std::string>() == nullptr) {
        throw InputError(rule.place, R"(a rule needs match: a pattern in quotes, such as "*.bias".)");
    }
    checked.insert(checked.begin(), {"match", *pattern});
    return {std::move(checked), rule.place};
}

}  // namespace

Value checked_rule_list(const Value& rules) {
    return {transformed(std::get<Value::List>(rules.data), checked_rule), rules.place};
}

Value checked_layer_list(const Value& layers) {
    return {transformed(std::get<Value::List>(layers.data), checked_layer), layers.place};
}

}  // namespace gradwire
