#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/support/error.h"
#include "core/base/support/lists.h"

namespace gradwire {

struct Entry;

/// A value as TOML and JSON know them, with the place where the user wrote it.
struct Value {
    using List = std::vector<Value>;
    using Table = std::vector<Entry>;  ///< In the order written.

    std::variant<std::monostate, bool, std::int64_t, double, std::string, List, Table> data;
    Place place;

    template <class T>
    [[nodiscard]] const T* as() const {
        return std::get_if<T>(&data);
    }
    [[nodiscard]] bool empty() const { return data.index() == 0; }
    [[nodiscard]] bool is_empty_table() const;
    [[nodiscard]] bool is_number() const { return as<double>() != nullptr || as<std::int64_t>() != nullptr; }
    [[nodiscard]] double number() const;
    /// A table's entry, or null.
    [[nodiscard]] const Value* find(std::string_view key) const;

    /// As it would be written in TOML, on one line. Runs are identified by this text: never change it.
    [[nodiscard]] std::string toml() const;
    /// The same, but text stands without quotes.
    [[nodiscard]] std::string text() const;

    static Value whole(std::uint64_t number);
    static Value texts(const std::vector<std::string>& items);
};

struct Entry {
    std::string key;
    Value value;
};

/// Parses a TOML document. Keys come back in lower case, and their values carry the keys' places.
Value parse_toml(std::string_view document, const std::string& source);

/// Parses what follows `=` in TOML. Anything else counts as text, so that flags need no inner quotes.
Value parse_toml_value(std::string_view text, const Place& place);

Value parse_json(std::string_view document, const Place& place);

/// An empty value, or a number that is not finite, becomes null.
std::string to_json(const Value& value, bool indented);

}  // namespace gradwire
