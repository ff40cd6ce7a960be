#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/base/settings/value.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

constexpr std::size_t deepest_nesting = 32;

class Converter {
public:
    /// Without `has_lines`, everything is placed at the source as a whole.
    Converter(std::string source, bool has_lines) : source_(std::move(source)), has_lines_(has_lines) {}

    [[nodiscard]] Place place(const toml::source_region& region) const {
        return has_lines_ ? Place{source_, region.begin.line, region.begin.column} : Place{source_};
    }

    [[nodiscard]] Value convert(const toml::node& node, const Place& at, std::size_t depth) const {
        if (depth > deepest_nesting) {
            throw InputError(at, fmt::format("tables and lists are nested more than {} deep.", deepest_nesting));
        }
        switch (node.type()) {
            case toml::node_type::boolean:
                return {node.as_boolean()->get(), at};
            case toml::node_type::integer:
                return {node.as_integer()->get(), at};
            case toml::node_type::floating_point:
                return {node.as_floating_point()->get(), at};
            case toml::node_type::string:
                return {node.as_string()->get(), at};
            case toml::node_type::array: {
                Value::List list;
                for (const toml::node& item : *node.as_array()) {
                    list.push_back(convert(item, place(item.source()), depth + 1));
                }
                return {std::move(list), at};
            }
            case toml::node_type::table:
                return {entries(*node.as_table(), depth), at};
            default:
                throw InputError(at, "no setting takes a date or a time of day. Put it in quotes to make it text.");
        }
    }

private:
    [[nodiscard]] Value::Table entries(const toml::table& table, std::size_t depth) const {
        Value::Table converted;
        std::set<std::string> seen;
        for (const auto& [key, node] : table) {
            converted.push_back({lower_case(key.str()), convert(node, place(key.source()), depth + 1)});
            if (!seen.insert(converted.back().key).second) {
                throw InputError(place(key.source()),
                                 fmt::format("{} is given twice; letter case does not tell keys apart.", key.str()));
            }
        }
        std::ranges::sort(converted, {}, [](const Entry& entry) {
            return std::tuple(entry.value.place.line, entry.value.place.column, entry.key);
        });
        return converted;
    }

    std::string source_;
    bool has_lines_;
};

std::string_view line_of(std::string_view document, std::size_t line) {
    for (; line > 1 && document.find('\n') != std::string_view::npos; --line) {
        document.remove_prefix(document.find('\n') + 1);
    }
    return document.substr(0, std::min<std::size_t>(document.find_first_of("\r\n"), 160));
}

}  // namespace

Value parse_toml(std::string_view document, const std::string& source) {
    const Converter converter(source, true);
    try {
        return converter.convert(toml::parse(document), Place{source}, 0);
    } catch (const toml::parse_error& error) {
        const Place place = converter.place(error.source());
        const bool is_encoding = error.description().find("utf-8") != std::string_view::npos;
        throw InputError(
            place, is_encoding ? "this is not UTF-8 text. Save the experiment as a UTF-8 TOML file."
                               : fmt::format("this is not valid TOML. {}.\n    {}\nIn TOML, text has straight quotes, "
                                             "true and false are lower case, decimals have a point, {{ }} stays on one "
                                             "line, and only plain spaces and LF or CRLF separate things.",
                                             error.description(), one_line(line_of(document, place.line))));
    }
}

Value parse_toml_value(std::string_view text, const Place& place) {
    try {
        const toml::table table = toml::parse("value = " + std::string(text));
        if (table.size() == 1 && !table["value"].is_date()) {
            return Converter(place.source, false).convert(*table.get("value"), place, 0);
        }
        return {std::string(text), place};
    } catch (const toml::parse_error&) {
        return {std::string(text), place};
    }
}

}  // namespace gradwire
