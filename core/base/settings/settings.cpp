#include "core/base/settings/settings.h"

#include <fmt/core.h>

namespace gradwire {
namespace {

void insert_nested(Value::Table& table, std::string_view key, const Value& value) {
    const std::size_t dot = key.find('.');
    const std::string head(key.substr(0, dot));
    if (dot == std::string_view::npos) {
        table.push_back({head, value});
        return;
    }
    if (table.empty() || table.back().key != head) {  // Sorted keys keep a table's entries together.
        table.push_back({head, {Value::Table{}}});
    }
    insert_nested(std::get<Value::Table>(table.back().value.data), key.substr(dot + 1), value);
}

}  // namespace

Settings::Map Settings::flatten(const Value& table, const std::string& prefix) {
    Map flat;
    for (const auto& [key, value] : std::get<Value::Table>(table.data)) {
        Map part = value.as<Value::Table>() != nullptr && !value.is_empty_table() ? flatten(value, prefix + key + '.')
                                                                                  : Map{{prefix + key, value}};
        flat.merge(part);
        if (!part.empty()) {
            throw InputError(part.begin()->second.place, part.begin()->first + " is given twice.");
        }
    }
    return flat;
}

Value Settings::nested() const {
    Value::Table table;
    for (const auto& [key, value] : values_) {
        insert_nested(table, key, value);
    }
    return {std::move(table)};
}

Settings Settings::section(const std::string& table) const {
    Settings part({}, place_);
    part.prefix_ = prefix_ + table + '.';
    for (const auto& [key, value] : values_) {
        if (key.starts_with(table + '.')) {
            part.values_[key.substr(table.size() + 1)] = value;
        }
    }
    return part;
}

const Value& Settings::value(const std::string& key) const {
    const auto found = values_.find(key);
    if (found == values_.end()) {
        throw std::logic_error("the setting " + prefix_ + key + " does not apply here");
    }
    return found->second;
}

bool Settings::is(const std::string& key, std::string_view word) const { return has(key) && text(key) == word; }

std::size_t Settings::count_or(const std::string& key, std::size_t absent) const {
    return has(key) ? count(key) : absent;
}

double Settings::quantity(const std::string& key, Dimension dimension) const {
    const std::optional<double> amount = parse_quantity(text(key), dimension);
    if (!amount) {
        refuse(key, "which lacks a known unit.");
    }
    return *amount;
}

Value::List Settings::list(const std::string& key) const {
    return has(key) ? std::get<Value::List>(value(key).data) : Value::List{};
}

Place Settings::place_of(const std::string& key) const {
    return has(key) && !value(key).place.source.empty() ? value(key).place : place_;
}

void Settings::refuse(const std::string& key, const std::string& reason) const {
    const Value& found = value(key);
    const bool is_default = found.place.source.empty();
    throw InputError(place_of(key), fmt::format("{}{} is {}{}, {}", prefix_, key, found.toml(),
                                                is_default ? " (the default)" : "", reason));
}

}  // namespace gradwire
