#include <nlohmann/json.hpp>

#include "core/base/settings/value.h"

namespace gradwire {
namespace {

using Json = nlohmann::ordered_json;

Value from_json(const Json& json, const Place& place) {
    if (json.is_object()) {
        Value::Table table;
        for (const auto& [key, item] : json.items()) {
            table.push_back({key, from_json(item, place)});
        }
        return {std::move(table), place};
    }
    if (json.is_array()) {
        Value::List list;
        for (const Json& item : json) {
            list.push_back(from_json(item, place));
        }
        return {std::move(list), place};
    }
    if (json.is_number()) {
        return json.is_number_float() ? Value{json.get<double>(), place} : Value{json.get<std::int64_t>(), place};
    }
    if (json.is_string()) {
        return {json.get<std::string>(), place};
    }
    return json.is_boolean() ? Value{json.get<bool>(), place} : Value{{}, place};
}

struct JsonWriter {
    Json operator()(std::monostate /*nothing*/) const { return nullptr; }
    Json operator()(const auto& scalar) const { return scalar; }
    Json operator()(const Value::List& list) const {
        Json array = Json::array();
        for (const Value& item : list) {
            array.push_back(std::visit(*this, item.data));
        }
        return array;
    }
    Json operator()(const Value::Table& table) const {
        Json object = Json::object();
        for (const Entry& entry : table) {
            object[entry.key] = std::visit(*this, entry.value.data);
        }
        return object;
    }
};

}  // namespace

Value parse_json(std::string_view document, const Place& place) {
    const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
        if (depth > 64) {
            throw InputError(place, "its JSON is nested more than 64 deep.");
        }
        return true;
    };
    try {
        return from_json(Json::parse(document, limit_depth), place);
    } catch (const Json::exception& error) {
        const std::string cause = error.what();  // After the library's "[json.exception.…] ".
        throw InputError(place, "its JSON is damaged: " + cause.substr(cause.find(' ') + 1));
    }
}

std::string to_json(const Value& value, bool indented) {
    return std::visit(JsonWriter{}, value.data).dump(indented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace gradwire
