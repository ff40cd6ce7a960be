#include "core/runs/experiment/draft_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "core/base/support/lists.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

constexpr std::string_view sweep_prefix = "sweep.";

bool lies_in(const std::string& key, const std::string& table) { return table.empty() || key.starts_with(table + '.'); }

std::string key_within(const std::string& key, const std::string& table) {
    return table.empty() ? key : key.substr(table.size() + 1);
}

/// The offset after the string that opens at `at`.
std::size_t string_end(const std::string& text, std::size_t at) {
    const char quote = text[at];
    const std::string fence(text.compare(at, 3, std::string(3, quote)) == 0 ? 3 : 1, quote);
    for (at += fence.size(); at < text.size() && text.compare(at, fence.size(), fence) != 0; ++at) {
        at += quote == '"' && text[at] == '\\' ? 1U : 0U;
    }
    return std::min(text.find_first_not_of(quote, at), text.size());
}

/// The first of `stops` outside strings, brackets and the comments in brackets.
std::size_t find_outside(const std::string& text, std::size_t at, std::string_view stops) {
    for (int depth = 0; at < text.size();) {
        const char letter = text[at];
        if (depth == 0 && stops.find(letter) != std::string_view::npos) {
            return at;
        }
        depth += static_cast<int>(letter == '[' || letter == '{') - static_cast<int>(letter == ']' || letter == '}');
        if (letter == '"' || letter == '\'') {
            at = string_end(text, at);
        } else {
            at = letter == '#' ? text.find('\n', at) : at + 1;
        }
    }
    return text.size() - 1;
}

std::string bare_key(std::string written) {
    std::erase_if(written, [](char letter) { return std::string_view("[]\"' \t").find(letter) != std::string::npos; });
    return lower_case(written);
}

std::string key_toml(const std::string& key, bool may_have_dots) {
    const bool is_bare = key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") == std::string::npos &&
                         ('.' + key + '.').find("..") == std::string::npos;
    return is_bare && (may_have_dots || key.find('.') == std::string::npos) ? key : Value{key}.toml();
}

/// Unlike Value::toml(), this quotes the keys that need it.
std::string value_toml(const Value& value) {
    if (const auto* list = value.as<Value::List>()) {
        return '[' + join(transformed(*list, value_toml), ", ") + ']';
    }
    const auto pair_toml = [](const Entry& entry) {
        return key_toml(entry.key, false) + " = " + value_toml(entry.value);
    };
    const auto* table = value.as<Value::Table>();
    return table != nullptr ? "{ " + join(transformed(*table, pair_toml), ", ") + " }" : value.toml();
}

/// "key = value", as it would stand in `table`.
std::string assignment_toml(const std::string& key, const Value& value, const std::string& table) {
    const std::string name = table.empty() && lies_in(key, "sweep")
                                 ? "sweep." + key_toml(unswept(key), false)
                                 : key_toml(key_within(key, table), table != "sweep");
    return name + " = " + value_toml(value);
}

/// In the order written; new keys have no place yet, and come last.
Value::Table in_written_order(const Settings::Map& layer) {
    Value::Table entries = transformed(layer, [](const auto& entry) { return Entry{entry.first, entry.second}; });
    std::ranges::sort(entries, {}, [](const Entry& entry) {
        const Place& place = entry.value.place;
        return std::tuple(entry.key != "name", place.line == 0, place.line, place.column, entry.key);
    });
    return entries;
}

std::string table_of(const std::string& key) {
    const std::string head = key.substr(0, key.find('.'));
    return head != key && key_toml(head, false) == head ? head : "";
}

/// With one empty line between them.
std::string paragraphs(std::string first, const std::string& second) {
    first.erase(first.find_last_not_of("\r\n") + 1);
    const std::size_t start = std::min(second.find_first_not_of("\r\n"), second.size());
    return (first.empty() ? "" : first + (start == second.size() ? "\n" : "\n\n")) + second.substr(start);
}

}  // namespace

std::string swept(const std::string& key) { return std::string(sweep_prefix) + key; }

std::string unswept(const std::string& key) {
    return key.starts_with(sweep_prefix) ? key.substr(sweep_prefix.size()) : key;
}

DraftText::DraftText(std::string text) : text_(std::move(text)) {
    if (text_.starts_with("\xEF\xBB\xBF")) {
        text_.erase(0, 3);
    }
    if (!text_.empty() && !text_.ends_with('\n')) {
        text_ += '\n';
    }
    Statement next;
    for (std::size_t variants = 0; next.end < text_.size();) {
        next.begin = next.end;
        const std::size_t first = text_.find_first_not_of(" \t\r", next.begin);
        const std::size_t last = find_outside(text_, first, "#\r\n");
        next.end = text_.find('\n', last) + 1;
        if (first == last) {
            continue;
        }
        if (text_[first] == '[') {
            const std::string name = bare_key(text_.substr(first, last - first));
            variants += name == "variant" ? 1U : 0U;
            next.layer = lies_in(name + '.', "variant") ? variants : base_layer;
            next.table = next.layer == base_layer ? name : name.substr(std::min(name.size(), sizeof("variant")));
            next.key.clear();
        } else {
            const std::size_t equals = find_outside(text_, first, "=");
            next.key = (next.table.empty() ? "" : next.table + '.') + bare_key(text_.substr(first, equals - first));
            next.value_begin = text_.find_first_not_of(" \t", equals + 1);
            next.value_end = text_.find_last_not_of(" \t", last - 1) + 1;
        }
        statements_.push_back(next);
    }
}

template <class Predicate>
std::string DraftText::without(Predicate is_removed) const {
    std::string text = text_;
    for (auto last = statements_.rbegin(); last != statements_.rend(); ++last) {
        if (const Statement& statement = *last; is_removed(statement)) {
            const std::string before = text.substr(0, statement.begin);
            const std::string after = text.substr(statement.end);
            text = statement.key.empty() ? paragraphs(before, after) : before + after;
        }
    }
    return text;
}

std::string DraftText::with_key(std::size_t layer, const std::string& key, const Settings::Map& wanted) const {
    const auto holder = std::ranges::find_if(statements_, [&](const Statement& statement) {
        return statement.layer == layer && !statement.key.empty() && lies_in(key + '.', statement.key);
    });
    if (holder == statements_.end()) {
        return wanted.contains(key) ? with_new_key(layer, key, wanted.at(key)) : text_;
    }
    std::vector<std::string> members;  // If the holder is an inline table.
    for (const auto& [other, value] : in_written_order(wanted)) {
        if (lies_in(other, holder->key)) {
            members.push_back(assignment_toml(other, value, holder->key));
        }
    }
    if (members.empty() && !wanted.contains(key)) {
        return without_key(*holder);
    }
    const std::string value = members.empty() ? value_toml(wanted.at(key)) : "{ " + join(members, ", ") + " }";
    return text_.substr(0, holder->value_begin) + value + text_.substr(holder->value_end);
}

std::string DraftText::with_new_key(std::size_t layer, const std::string& key, const Value& value) const {
    const Statement* neighbour = nullptr;  // The last line of the innermost table that may hold the key.
    for (const Statement& statement : statements_) {
        if (statement.layer == layer && lies_in(key, statement.table) &&
            (neighbour == nullptr || statement.table.size() >= neighbour->table.size())) {
            neighbour = &statement;
        }
    }
    const std::string table = neighbour != nullptr ? neighbour->table : "";
    const std::string own_table = table_of(key);
    const bool has_dotted_keys = std::ranges::any_of(statements_, [&](const Statement& other) {
        return other.layer == layer && other.table.empty() && lies_in(other.key, own_table);
    });
    if (layer == base_layer && table.empty() && !own_table.empty() && !has_dotted_keys) {
        return with_table(own_table, assignment_toml(key, value, own_table) + '\n');
    }
    const std::string line = assignment_toml(key, value, table) + '\n';
    if (neighbour == nullptr) {
        return paragraphs(text_.substr(0, leading_comment_end()) + line, text_.substr(leading_comment_end()));
    }
    return text_.substr(0, neighbour->end) + line + text_.substr(neighbour->end);
}

std::string DraftText::without_key(const Statement& removed) const {
    const auto shares_table = [&](const Statement& other) {
        return other.layer == removed.layer && other.table == removed.table;
    };
    const bool takes_header = !removed.table.empty() && removed.table != tuning_table &&
                              std::ranges::count_if(statements_, shares_table) == 2;
    return without([&](const Statement& other) { return takes_header ? shares_table(other) : &other == &removed; });
}

std::string DraftText::with_table(const std::string& table, const std::string& body) const {
    const auto variant = std::ranges::find(statements_, std::size_t{1}, &Statement::layer);
    std::size_t at = text_.size();
    if (variant != statements_.end()) {
        at = variant == statements_.begin() ? leading_comment_end() : std::prev(variant)->end;
    }
    return paragraphs(paragraphs(text_.substr(0, at), '[' + table + "]\n" + body), text_.substr(at));
}

std::string DraftText::without_table(const std::string& table) const {
    return without([&](const Statement& other) {
        return other.layer == base_layer && (other.table == table || lies_in(other.key + '.', table));
    });
}

std::string DraftText::variant_text(std::size_t layer) const {
    std::string lines;
    for (const Statement& statement : statements_) {
        if (statement.layer == layer) {
            lines += text_.substr(statement.begin, statement.end - statement.begin);
        }
    }
    return lines;
}

std::string DraftText::with_variant(const std::string& lines) const { return paragraphs(text_, lines); }

std::string DraftText::without_variant(std::size_t layer) const {
    return without([&](const Statement& statement) { return statement.layer == layer; });
}

std::string DraftText::rewritten(const Layers& layers) const {
    std::vector<std::string> tables{""};
    std::map<std::string, std::string> lines;
    for (const auto& [key, value] : in_written_order(layers[base_layer])) {
        const std::string table = value.is_empty_table() ? key : table_of(key);
        if (std::ranges::count(tables, table) == 0) {
            tables.push_back(table);
        }
        lines[table] += table == key ? "" : assignment_toml(key, value, table) + '\n';
    }
    std::string text = text_.substr(0, leading_comment_end()) + lines[""];
    for (const std::string& table : std::span(tables).subspan(1)) {
        text = paragraphs(text, fmt::format("[{}]\n{}", table, lines[table]));
    }
    for (const Settings::Map& variant : std::span(layers).subspan(1)) {
        text = paragraphs(text, "[[variant]]\n");
        for (const auto& [key, value] : in_written_order(variant)) {
            text += assignment_toml(key, value, "") + '\n';
        }
    }
    return text;
}

std::size_t DraftText::leading_comment_end() const {
    return statements_.empty() ? text_.size() : statements_.front().begin;
}

}  // namespace gradwire
