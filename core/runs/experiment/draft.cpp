#include "core/runs/experiment/draft.h"

#include <algorithm>

#include "core/runs/experiment/keys.h"
#include "core/runs/experiment/resolve.h"

namespace gradwire {
namespace {

bool is_tuning_key(const std::string& key) { return (key + '.').starts_with(tuning_table + std::string(".")); }

Layers read_layers(const std::string& text, const Path& file) {
    Layers layers{Settings::flatten(parse_toml(text, file.string()))};
    const auto single = layers[base_layer].lower_bound("variant.");
    if (single != layers[base_layer].end() && single->first.starts_with("variant.")) {
        throw InputError(single->second.place, "a variant begins with [[variant]], in double brackets.");
    }
    if (const auto variants = layers[base_layer].extract("variant")) {
        const auto* list = variants.mapped().as<Value::List>();
        for (const Value& table : list != nullptr ? *list : Value::List{Value{}}) {
            if (table.as<Value::Table>() == nullptr) {
                throw InputError(variants.mapped().place, "each variant must be a table that begins with [[variant]].");
            }
            layers.push_back(Settings::flatten(table));
        }
    }
    const bool tuned = std::ranges::any_of(layers[base_layer], is_tuning_key, &Settings::Map::value_type::first);
    for (Settings::Map& layer : layers) {
        std::erase_if(layer, [](const auto& entry) { return entry.second.is_empty_table(); });
    }
    if (tuned) {
        layers[base_layer].try_emplace(tuning_table, Value{Value::Table{}});
    }
    return layers;
}

bool same_layer(const Settings::Map& first, const Settings::Map& second) {
    return std::ranges::equal(first, second, [](const auto& a, const auto& b) {
        return a.first == b.first && a.second.toml() == b.second.toml();
    });
}

Path folder_of(const Path& file) { return std::filesystem::absolute(file.parent_path() / ".").lexically_normal(); }

/// A swept value may be a list of paths, or of whole tables.
void rebase_paths(const std::string& key, Value& value, const Path& from, const Path& to) {
    if (auto* list = std::get_if<Value::List>(&value.data)) {
        for (Value& item : *list) {
            rebase_paths(key, item, from, to);
        }
    } else if (auto* table = std::get_if<Value::Table>(&value.data)) {
        for (Entry& entry : *table) {
            rebase_paths(key + '.' + entry.key, entry.value, from, to);
        }
    } else if (auto* path = std::get_if<std::string>(&value.data)) {
        const auto option = std::ranges::find(common_options(), key, &Option::key);
        if (option != common_options().end() && option->kind == Option::Kind::path && !path->empty() &&
            !path->starts_with("~/") && Path(*path).is_relative()) {
            *path = (from / *path).lexically_normal().lexically_proximate(to).string();
        }
    }
}

}  // namespace

Draft::Draft(std::string text, Path file)
    : text_(std::move(text)), file_(std::move(file)), layers_(read_layers(text_, file_)) {}

Value Draft::value(std::size_t layer, const std::string& key) const {
    const auto found = layers_.at(layer).find(key);
    return found == layers_[layer].end() ? Value{} : found->second;
}

std::string Draft::variant_name(std::size_t layer) const {
    const Value name = value(layer, "name");
    return name.empty() ? "variant " + std::to_string(layer) : name.text();
}

void Draft::set(std::size_t layer, const std::string& key, const Value& value) {
    const Settings::Map before = layers_.at(layer);
    put(layer, key, value);
    if (value.empty()) {
        return;
    }
    Settings::Map kept = before;
    override_settings(kept, {{key, value}});
    for (const auto& entry : before) {
        if (!kept.contains(entry.first)) {
            put(layer, entry.first, {});
        }
    }
}

void Draft::set_tuned(bool tuned) {
    if (tuned == is_tuned()) {
        return;
    }
    Layers wanted = layers_;
    std::erase_if(wanted[base_layer], [](const auto& entry) { return is_tuning_key(entry.first); });
    if (tuned) {
        wanted[base_layer][tuning_table] = {Value::Table{}};
    }
    const DraftText lines(text_);
    adopt(wanted, tuned ? lines.with_table(tuning_table, "") : lines.without_table(tuning_table));
}

void Draft::add_variant() {
    Layers wanted = layers_;
    const Value name{unused_name("variant", layers_.size())};
    wanted.push_back({{"name", name}});
    adopt(wanted, DraftText(text_).with_variant("[[variant]]\nname = " + name.toml() + '\n'));
}

void Draft::duplicate_variant(std::size_t layer) {
    const Value name{unused_name(variant_name(layer) + " copy", 0)};
    Layers wanted = layers_;
    wanted.push_back(layers_.at(layer));
    const DraftText lines(text_);
    adopt(wanted, lines.with_variant(lines.variant_text(layer)));
    put(layers_.size() - 1, "name", name);
}

void Draft::remove_variant(std::size_t layer) {
    Layers wanted = layers_;
    wanted.erase(wanted.begin() + static_cast<std::ptrdiff_t>(layer));
    adopt(wanted, DraftText(text_).without_variant(layer));
}

void Draft::move_to(const Path& file) {
    const Path from = folder_of(file_);
    const Path to = folder_of(file);
    file_ = file;
    for (std::size_t layer = 0; from != to && layer < layers_.size(); ++layer) {
        for (auto& [key, value] : Settings::Map(layers_[layer])) {
            rebase_paths(unswept(key), value, from, to);
            put(layer, key, value);
        }
    }
}

void Draft::adopt(const Layers& wanted, const std::string& attempt) {
    try {
        if (Draft edited(attempt, file_); std::ranges::equal(edited.layers_, wanted, same_layer)) {
            *this = std::move(edited);
            return;
        }
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the clean layout is the answer to both failures.
    }
    *this = Draft(DraftText(text_).rewritten(wanted), file_);
}

void Draft::put(std::size_t layer, const std::string& key, const Value& value) {
    if (this->value(layer, key).toml() == value.toml()) {
        return;
    }
    Layers wanted = layers_;
    if (value.empty()) {
        wanted[layer].erase(key);
    } else {
        wanted[layer][key].data = value.data;  // The old place keeps the key's position among its neighbours.
    }
    adopt(wanted, DraftText(text_).with_key(layer, key, wanted[layer]));
}

std::string Draft::unused_name(const std::string& stem, std::size_t number) const {
    std::vector<std::string> names;
    for (std::size_t layer = 1; layer < layers_.size(); ++layer) {
        names.push_back(variant_name(layer));
    }
    const auto numbered = [&] { return number == 0 ? stem : stem + ' ' + std::to_string(number); };
    while (std::ranges::count(names, numbered()) != 0) {
        number = std::max<std::size_t>(number + 1, 2);
    }
    return numbered();
}

}  // namespace gradwire
