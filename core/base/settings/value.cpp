#include "core/base/settings/value.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

struct TomlWriter {
    std::string operator()(std::monostate /*nothing*/) const { return ""; }
    std::string operator()(bool flag) const { return flag ? "true" : "false"; }
    std::string operator()(std::int64_t number) const { return std::to_string(number); }
    std::string operator()(double number) const {
        const std::string digits = fmt::format("{}", number);
        return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
    }
    std::string operator()(const std::string& text) const {
        std::string quoted = "\"";
        for (const char letter : text) {
            if (static_cast<unsigned char>(letter) < 0x20 || letter == 0x7F) {
                quoted += fmt::format("\\u{:04x}", static_cast<int>(letter));
            } else {
                quoted += letter == '"' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
            }
        }
        return quoted + '"';
    }
    std::string operator()(const Value::List& list) const {
        const std::vector<std::string> items = transformed(list, &Value::toml);
        return '[' + join(items, ", ") + ']';
    }
    std::string operator()(const Value::Table& table) const {
        const std::vector<std::string> items =
            transformed(table, [](const Entry& entry) { return entry.key + " = " + entry.value.toml(); });
        return "{ " + join(items, ", ") + " }";
    }
};

}  // namespace

Value Value::texts(const std::vector<std::string>& items) {
    List list;
    list.reserve(items.size());
    for (const std::string& item : items) {
        list.push_back({item});
    }
    return {std::move(list)};
}

Value Value::whole(std::uint64_t number) { return {static_cast<std::int64_t>(number)}; }

bool Value::is_empty_table() const { return as<Table>() != nullptr && as<Table>()->empty(); }

double Value::number() const {
    const auto* whole_number = as<std::int64_t>();
    return whole_number != nullptr ? static_cast<double>(*whole_number) : std::get<double>(data);
}

const Value* Value::find(std::string_view key) const {
    const auto* table = as<Table>();
    if (table == nullptr) {
        return nullptr;
    }
    const auto entry = std::ranges::find(*table, key, &Entry::key);
    return entry == table->end() ? nullptr : &entry->value;
}

std::string Value::toml() const { return std::visit(TomlWriter{}, data); }

std::string Value::text() const { return as<std::string>() != nullptr ? *as<std::string>() : toml(); }

}  // namespace gradwire
