#include <algorithm>

#include "app/desktop/design/fields.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

std::string trimmed(const std::string& text) {
    const std::size_t first = text.find_first_not_of(" \t");
    return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

/// Split at the commas outside brackets and double quotes.
std::vector<std::string> comma_separated(const std::string& text) {
    std::vector<std::string> items{""};
    int depth = 0;
    bool quoted = false;
    bool escaped = false;
    for (const char letter : text) {
        quoted = quoted != (letter == '"' && !escaped);
        escaped = quoted && letter == '\\' && !escaped;
        if (!quoted) {
            depth +=
                static_cast<int>(letter == '[' || letter == '{') - static_cast<int>(letter == ']' || letter == '}');
        }
        if (letter == ',' && depth == 0 && !quoted) {
            items.emplace_back();
        } else {
            items.back() += letter;
        }
    }
    std::ranges::transform(items, items.begin(), trimmed);
    std::erase(items, "");
    return items;
}

Value typed_item(const Option& option, const std::string& text) {
    Value value;
    try {
        value = parse_toml_value(text.starts_with('.') ? '0' + text : text, {});
    } catch (const InputError&) {  // A time of day.
        return {text};
    }
    if (text.starts_with('"') && value.as<std::string>() != nullptr) {
        return value;
    }
    const bool is_text = option.kind == Option::Kind::path || option.key == "name" ||
                         option.kind == Option::Kind::text ||
                         (option.kind == Option::Kind::column && value.as<std::int64_t>() == nullptr);
    // A table would turn into other keys.
    const bool is_misplaced = value.as<Value::Table>() != nullptr && !option.holds_tables();
    return is_text || is_misplaced || value.as<std::string>() != nullptr ? Value{text} : value;
}

template <class Reader>
Value typed_list(const std::string& text, Reader read_item) {
    Value::List list;
    std::ranges::transform(comma_separated(text), std::back_inserter(list), read_item);
    return {list};
}

std::string unbracketed(const std::string& text) {
    return text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
}

Value typed_setting(const Option& option, const std::string& text) {
    const auto read_item = [&](const std::string& item) { return typed_item(option, item); };
    if (option.is_list || (option.holds_tables() && !option.help.empty())) {
        return typed_list(unbracketed(text), read_item);
    }
    return read_item(text);
}

}  // namespace

Value typed_value(const Field& field, const std::string& input) {
    const std::string text = trimmed(input);
    if (text.empty()) {
        return {};
    }
    if (!field.is_sweep) {
        return typed_setting(field.option, text);
    }
    const bool sweeps_lists = field.option.is_list || field.option.holds_tables();
    return typed_list(sweeps_lists ? text : unbracketed(text),
                      [&](const std::string& item) { return typed_setting(field.option, item); });
}

std::string input_text(const Field& field, const Value& value) {
    const auto* list = value.as<Value::List>();
    if (list != nullptr && list->empty() && field.is_sweep) {
        return "";
    }
    // Quotes and brackets appear only where the input would mean something else without them.
    for (const auto write : {&Value::text, &Value::toml}) {
        std::vector<std::string> items;
        std::ranges::transform(list != nullptr ? *list : Value::List{value}, std::back_inserter(items), write);
        if (std::string text = join(items, ", "); typed_value(field, text).toml() == value.toml()) {
            return text;
        }
    }
    return value.toml();
}

}  // namespace gradwire
