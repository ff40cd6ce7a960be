#include "core/methods/part.h"
#include <fmt/core.h>
#include <array>
#include "core/base/support/text.h"

namespace gradwire {
namespace {

std::map<std::string, Part>& all_parts() {
    static std::map<std::string, Part> known;
    return known;
}

/// Null if the family does not apply.
const Method* chosen_of(const Family& family, const Settings& settings) {
    const std::string selector = family.key(family.selector);
    const auto found = methods_of(family).find(settings.has(selector) ? settings.text(selector) : "");
    return found == methods_of(family).end() ? nullptr : &found->second;
}

void join_recipe(Recipe& recipe, const Part& part) {
    const bool is_single = part.role != Role::stage && part.role != Role::codec;
    std::erase_if(recipe, [&](const Part* other) {
        return other == &part || std::ranges::count(part.absorbs, other->name) != 0 ||
               (is_single && other->role == part.role);
    });
    recipe.push_back(&part);
}

void check_pair(const Part& needing, const Part& lacking, const Settings& settings) {
    for (const Part::Claim& need : needing.needs) {
        const auto lack = std::ranges::find(lacking.lacks, need.asset, &Part::Claim::asset);
        if (lack != lacking.lacks.end()) {
            settings.refuse(lacking.key.empty() ? needing.key : lacking.key,
                            fmt::format("but {}, and {}", need.text, lack->text));
        }
    }
}

/// "topk (k = 0.1)", with the options that are not at their defaults.
std::string with_options(const Family& family, const Method& method, const Settings& settings) {
    std::vector<std::string> options;
    for (const Option& option : method.options) {
        if (const std::string key = family.key(option.key);
            settings.has(key) && settings.value(key).toml() != option.preset.toml()) {
            options.push_back(option.key + " = " + settings.value(key).toml());
        }
    }
    return method.name + (options.empty() ? "" : " (" + join(options, ", ") + ')');
}

Recipe in_order(Recipe parts) {
    std::ranges::sort(parts, {}, [given = parts](const Part* part) {
        return std::tuple(part->role, part->rank, std::ranges::find(given, part) - given.begin());
    });
    return parts;
}

TextTable table_of(const Recipe& parts) {
    constexpr std::array roles{"cadence", "local work", "attack", "stage", "codec", "wire", "reducer", "optimizer"};
    TextTable table{{{"role"}, {"part"}, {"what it does"}}};
    for (const Part* part : parts) {
        table.rows.push_back({roles.at(static_cast<std::size_t>(part->role)), part->name,
                              part->help.empty()
                                  ? "The one that " + part->family->key(part->family->selector) + " names."
                                  : part->help});
    }
    return table;
}

}  // namespace

const std::map<std::string, Part>& known_parts() { return all_parts(); }

bool add_part(const Part& part) {
    const bool is_new = all_parts().try_emplace(part.name, part).second;
    if (!is_new) {
        names_taken_twice().push_back("part \"" + part.name + '"');
    }
    return is_new;
}

Recipe recipe_of(const Settings& settings) {
    Recipe recipe;
    const auto follow = [&](const Family& family) {
        if (const Method* method = chosen_of(family, settings)) {
            std::ranges::for_each(method->parts,
                                  [&](const std::string& name) { join_recipe(recipe, known_parts().at(name)); });
        }
    };
    follow(modes);
    for (const auto& [name, part] : known_parts()) {
        if (part.picked != nullptr && part.picked(settings)) {
            join_recipe(recipe, part);
        }
    }
    follow(algorithms);
    follow(named_methods);
    follow(own_stages);
    follow(attacks);
    follow(reducers);
    return in_order(recipe);
}

void check_recipe(const Settings& settings) {
    const Recipe recipe = recipe_of(settings);
    for (const Part* part : recipe) {
        std::ranges::for_each(recipe, [&](const Part* other) { check_pair(*part, *other, settings); });
    }
    for (const Part* part : recipe) {
        if (part->check != nullptr) {
            part->check(settings);
        }
    }
}

TextTable recipe_table(const Settings& settings) {
    const Recipe recipe = recipe_of(settings);
    TextTable table = table_of(recipe);
    for (std::size_t row = 0; row < recipe.size(); ++row) {
        const Part& part = *recipe[row];
        if (const Method* method = part.family == nullptr ? nullptr : chosen_of(*part.family, settings)) {
            table.rows[row][1] =
                (part.help.empty() ? "" : part.name + ": ") + with_options(*part.family, *method, settings);
            table.rows[row][2] = part.help.empty() ? method->help : part.help;
        }
        for (const Value& rule : part.key == "compression.rules" ? settings.list(part.key) : Value::List{}) {
            table.rows[row][1] +=
                fmt::format(" ({}: {})", one_line(rule.find("match")->text()), rule.find("compressor")->text());
        }
        if (part.role == Role::local && settings.has("network.intra_compressor")) {
            table.rows[row][1] += fmt::format(" (mean of {} a machine)", settings.count("network.workers_per_node"));
        }
    }
    return table;
}

TextTable part_table() {
    const Recipe all = transformed(known_parts(), [](const auto& entry) { return &entry.second; });
    return table_of(in_order(all));
}

}  // namespace gradwire
