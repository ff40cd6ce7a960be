#include "core/base/settings/option.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

using Kind = Option::Kind;

std::vector<std::string> quoted(std::vector<std::string> words) {
    for (std::string& word : words) {
        word = Value{word}.toml();
    }
    return words;
}

std::string range_text(const Range& range) {
    const auto number = [](double bound) {
        return bound >= 1e7 ? fmt::format("{:g}", bound) : fmt::format("{}", bound);
    };
    if (!range.open_low && !range.open_high) {
        return fmt::format("from {} to {}", number(range.low), number(range.high));
    }
    return fmt::format("{} {} and {} {}", range.open_low ? "above" : "at least", number(range.low),
                       range.open_high ? "below" : "at most", number(range.high));
}

std::string one_accepted(const Option& option) {
    switch (option.kind) {
        case Kind::flag:
            return "true or false";
        case Kind::integer:
        case Kind::real:
            return (option.kind == Kind::real ? "a number " : "a whole number ") + range_text(option.range) +
                   (option.choices.empty() ? "" : ", or " + alternatives(quoted(option.choices)));
        case Kind::amount:
            return "a fraction above 0 and at most 1 (0.01), or a count of at least 1 (100)";
        case Kind::choice:
            return alternatives(quoted(option.choices));
        case Kind::text:
            return "text in quotes";
        case Kind::path:
            return "a file name in quotes";
        case Kind::bandwidth:
            return R"(a rate with its unit, such as "100 Mbit/s" or "1.5 GB/s")";
        case Kind::time:
            return R"(a time with its unit, such as "0.5 ms" or "2 s")";
        case Kind::column:
            return "a column's name in quotes, or its number from 1";
        case Kind::rules:
            return R"(a list of rules, such as [{ match = "*.bias", compressor = "none" }])";
        case Kind::layers:
            break;
    }
    return R"(a list of layers, such as [{ type = "flatten" }, { type = "linear", units = 10 }])";
}

Value converted_text(const Option& option, const std::string& text) {
    if (option.kind == Kind::path || option.kind == Kind::text || option.kind == Kind::column) {
        return text.empty() ? Value{} : Value{text};
    }
    if (option.kind == Kind::bandwidth || option.kind == Kind::time) {
        const Dimension dimension = option.kind == Kind::time ? Dimension::time : Dimension::bandwidth;
        const std::optional<double> amount = parse_quantity(text, dimension);
        return amount && option.range.contains(*amount) ? Value{quantity_text(*amount, dimension)} : Value{};
    }
    return std::ranges::count(option.choices, lower_case(text)) != 0 ? Value{lower_case(text)} : Value{};
}

/// Empty if the option does not take the value.
Value converted(const Option& option, const Value& given) {
    if (const auto* text = given.as<std::string>()) {
        return converted_text(option, *text);
    }
    const bool is_whole = given.as<std::int64_t>() != nullptr;
    const bool in_range = given.is_number() && option.range.contains(given.number());
    switch (option.kind) {
        case Kind::flag:
            return given.as<bool>() != nullptr ? given : Value{};
        case Kind::integer:
            return in_range && given.number() == std::floor(given.number())
                       ? Value{static_cast<std::int64_t>(given.number())}
                       : Value{};
        case Kind::real:
            return in_range ? Value{given.number() + 0.0} : Value{};  // The sum turns −0 into 0.
        case Kind::column:
            return is_whole && in_range ? given : Value{};
        case Kind::amount:
            return (is_whole ? given.number() >= 1 : in_range) ? given : Value{};
        case Kind::layers:
            return given.as<Value::List>() != nullptr ? checked_layer_list(given) : Value{};
        case Kind::rules:
            return given.as<Value::List>() != nullptr ? checked_rule_list(given) : Value{};
        default:
            return {};
    }
}

[[noreturn]] void refuse(const Option& option, const Value& given, const std::string& name, const std::string& wanted) {
    std::string message = fmt::format("{} is {}, but must be {}.", name, given.toml().substr(0, 200), wanted);
    if (const auto* text = given.as<std::string>()) {
        const std::size_t ending = text->rfind('.');
        if (const auto hint = option.hints.find(lower_case(text->substr(ending == std::string::npos ? 0 : ending)));
            hint != option.hints.end()) {
            message += hint->second.ends_with('.') ? ' ' + hint->second : " Did you mean " + hint->second + '?';
        } else if (option.kind == Kind::choice && option.choices.size() > 1) {
            message += fmt::format(" Did you mean \"{}\"?", nearest(*text, option.choices));
        } else if (!converted(option, parse_toml_value(*text, {})).empty()) {
            message += " Leave out the quotes.";
        }
    }
    if (given.as<Value::List>() != nullptr && !option.is_list && name.find('.') != std::string::npos) {
        message += fmt::format(" To try each value, write \"{}\" = [...] under [sweep].", name);
    }
    throw InputError(given.place, message);
}

}  // namespace

Option Option::flag(std::string key, bool preset, std::string help) {
    return {std::move(key), Kind::flag, {preset}, {}, {}, std::move(help)};
}

Option Option::integer(std::string key, std::optional<std::int64_t> preset, Range range, std::string help) {
    return {std::move(key), Kind::integer, preset ? Value{*preset} : Value{}, range, {}, std::move(help)};
}

Option Option::real(std::string key, std::optional<double> preset, Range range, std::string help) {
    return {std::move(key), Kind::real, preset ? Value{*preset} : Value{}, range, {}, std::move(help)};
}

Option Option::amount(std::string key, double preset, std::string help) {
    return {std::move(key), Kind::amount, {preset}, Range::above(0, 1), {}, std::move(help)};
}

Option Option::choice(std::string key, std::vector<std::string> choices, std::string help) {
    Value first{choices.front()};
    return {std::move(key), Kind::choice, std::move(first), {}, std::move(choices), std::move(help)};
}

Option Option::text(std::string key, const std::string& preset, std::string help) {
    return {std::move(key), Kind::text, preset.empty() ? Value{} : Value{preset}, {}, {}, std::move(help)};
}

Option Option::path(std::string key, std::string help) {
    return {std::move(key), Kind::path, {}, {}, {}, std::move(help)};
}

Option Option::quantity(std::string key, Dimension dimension, const std::string& preset, std::string help) {
    const bool is_time = dimension == Dimension::time;
    return {std::move(key),
            is_time ? Kind::time : Kind::bandwidth,
            preset.empty() ? Value{} : Value{preset},
            is_time ? Range::between(0, 1e9) : Range::between(1, 1e18),
            {},
            std::move(help)};
}

Option Option::layers(std::string key, std::string help) {
    return {std::move(key), Kind::layers, {}, {}, {}, std::move(help)};
}

Option Option::column(std::string key, std::string help) {
    return {std::move(key), Kind::column, {}, Range::between(1, 1e9), {}, std::move(help)};
}

Option Option::list(std::string_view preset_toml) const {
    Option changed = *this;
    changed.is_list = true;
    changed.preset = preset_toml.empty() ? Value{} : parse_toml_value(preset_toml, {});
    return changed;
}

Option Option::or_word(const std::string& word) const {
    Option changed = *this;
    changed.choices.push_back(word);
    return changed;
}

Option Option::required() const {
    Option changed = *this;
    changed.is_required = true;
    return changed;
}

Option Option::suggesting(const std::map<std::string, std::string>& meant) const {
    Option changed = *this;
    for (const auto& [typed, choice] : meant) {
        changed.hints[typed] = Value{choice}.toml();
    }
    return changed;
}

Option Option::only(Condition when) const {
    Option changed = *this;
    changed.condition = std::move(when);
    return changed;
}

Option Option::rules(std::string key, std::string help) {
    return {std::move(key), Kind::rules, {}, {}, {}, std::move(help)};
}

Option Option::optional() const {
    Option changed = *this;
    changed.preset = {};
    return changed;
}

Option Option::but(Condition when, Value special, double (*factor)(const Settings&)) const {
    Option changed = *this;
    changed.special_presets.push_back({std::move(when), std::move(special), factor});
    return changed;
}

Value Option::preset_for(const Settings& settings) const {
    const auto special =
        std::ranges::find_if(special_presets, [&](const SpecialPreset& one) { return one.when.holds(settings); });
    if (special == special_presets.end()) {
        return preset;
    }
    return special->factor == nullptr ? special->value : Value{special->value.number() * special->factor(settings)};
}

std::string Option::accepted() const { return (is_list ? "a list in [ ], each item " : "") + one_accepted(*this); }

Value Option::checked(const Value& given, const std::string& name) const {
    const auto one = [&](const Value& item, const std::string& item_name) {
        Value result = converted(*this, item);
        if (result.empty()) {
            refuse(*this, item, item_name, one_accepted(*this));
        }
        result.place = item.place;
        return result;
    };
    if (!is_list) {
        return one(given, name);
    }
    const auto* items = given.as<Value::List>();
    if (items == nullptr) {
        throw InputError(given.place, fmt::format("{} is {}, but must be {}.", name, given.toml(), accepted()));
    }
    Value::List list = transformed(*items, [&](const Value& item) { return one(item, "an item of " + name); });
    return {std::move(list), given.place};
}

}  // namespace gradwire
