#include "core/runs/experiment/experiment.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/settings/option.h"
#include "core/base/support/arithmetic.h"
#include "core/base/support/text.h"
#include "core/runs/experiment/keys.h"
#include "core/runs/experiment/resolve.h"

namespace gradwire {
namespace {

constexpr std::size_t largest_file = 1'000'000;

/// Each swept key with its values, each of which is checked settings: a value may be a whole table.
using Sweep = std::map<std::string, std::vector<Settings::Map>>;

struct Variant {
    std::string name;
    Settings::Map settings;
    Sweep sweep;
};

Value take(Settings::Map& values, const std::string& key) {
    auto node = values.extract(key);
    return node.empty() ? Value{} : std::move(node.mapped());
}

std::string checked_name(const Value& name, const std::string& what) {
    const auto* text = name.as<std::string>();
    if (text == nullptr || text->empty() || text->size() > 200) {
        throw InputError(name.place, fmt::format("{} is {}, but must be text in quotes, of 1 to 200 bytes.", what,
                                                 name.toml().substr(0, 200)));
    }
    return *text;
}

std::vector<std::uint64_t> checked_seeds(const Value& given) {
    const Value list = Option::integer("seeds", {}, Range::between(0, 1e15), "").list("").checked(given, "seeds");
    std::vector<std::uint64_t> seeds;
    std::set<double> seen;
    for (const Value& seed : *list.as<Value::List>()) {
        if (!seen.insert(seed.number()).second) {
            throw InputError(seed.place, fmt::format("seed {} is listed twice.", seed.toml()));
        }
        seeds.push_back(static_cast<std::uint64_t>(seed.number()));
    }
    if (seeds.empty()) {
        throw InputError(given.place, "seeds is empty, so there would be no runs. Give at least one: seeds = [1].");
    }
    return seeds;
}

Settings::Map assignment_of(const std::string& key, const Value& value) {
    return Settings::flatten({Value::Table{{key, value}}});
}

/// Removes the keys under "sweep" from `values`.
Sweep take_sweep(Settings::Map& values, const std::string& folder) {
    constexpr std::string_view prefix = "sweep.";
    Sweep sweep;
    for (const auto& [full_key, list] : values) {
        if (!full_key.starts_with(prefix)) {
            continue;
        }
        const std::string key = full_key.substr(prefix.size());
        const auto* items = list.as<Value::List>();
        if (items == nullptr || items->empty() || items->size() > most_runs) {
            throw InputError(list.place, fmt::format("the sweep over {} must be a list of 1 to {} values, such as "
                                                     "[0.01, 0.1].",
                                                     key, most_runs));
        }
        for (const Value& item : *items) {
            sweep[key].push_back(checked_overrides(assignment_of(key, item), folder));
        }
    }
    std::erase_if(values, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    return sweep;
}

std::vector<Variant> read_variants(const Value& list, const std::string& folder) {
    if (list.empty()) {
        return {{"base"}};
    }
    const auto* tables = list.as<Value::List>();
    if (tables == nullptr || tables->empty() ||
        !std::ranges::all_of(*tables, [](const Value& item) { return item.as<Value::Table>() != nullptr; })) {
        throw InputError(list.place, "each variant must be a table that begins with [[variant]], in double brackets.");
    }
    std::vector<Variant> variants;
    std::set<std::string> names;
    for (const Value& table : *tables) {
        Settings::Map values = Settings::flatten(table);
        const Value name = take(values, "name");
        Variant& variant = variants.emplace_back();
        variant.name =
            name.empty() ? fmt::format("variant {}", variants.size()) : checked_name(name, "a variant's name");
        if (!names.insert(variant.name).second) {
            throw InputError(
                name.empty() ? table.place : name.place,
                fmt::format("two variants are named {}. Give each its own name.", Value{variant.name}.toml()));
        }
        variant.sweep = take_sweep(values, folder);
        variant.settings = checked_overrides(values, folder);
    }
    return variants;
}

Settings::Map read_assignments(const std::vector<std::string>& assignments) {
    Settings::Map values;
    for (const std::string& assignment : assignments) {
        const Place place{"--set " + one_line(assignment)};
        const std::size_t equals = assignment.find('=');
        if (equals == std::string::npos) {
            throw InputError(place, "write KEY=VALUE, as in --set training.rounds=100.");
        }
        std::string key = lower_case(assignment.substr(0, equals));
        std::erase(key, ' ');
        if (key == "variant" || key == "sweep" || key.starts_with("variant.") || key.starts_with("sweep.")) {
            throw InputError(place, "variants and sweeps can be changed only in the file.");
        }
        for (auto& [full_key, value] : assignment_of(key, parse_toml_value(assignment.substr(equals + 1), place))) {
            values[full_key] = std::move(value);
        }
    }
    return values;
}

std::size_t sweep_size(const Sweep& sweep) {
    std::size_t size = 1;
    for (const auto& [key, values] : sweep) {
        size = saturating_product(size, values.size());
    }
    return size;
}

/// The last key varies fastest.
Settings::Map sweep_point(const Sweep& sweep, std::size_t index) {
    Settings::Map point;
    for (auto axis = sweep.rbegin(); axis != sweep.rend(); index /= axis->second.size(), ++axis) {
        override_settings(point, axis->second[index % axis->second.size()]);
    }
    return point;
}

/// Turns variants into setups, and keeps track of what had no effect.
class Expander {
public:
    Expander(Settings::Map base, Settings::Map forced, Place file)
        : base_(std::move(base)), forced_(std::move(forced)), file_(std::move(file)) {}

    void add(const Variant& variant, const Settings::Map& point, Experiment& experiment) {
        Settings::Map given = base_;
        for (const Settings::Map* layer : {&variant.settings, &point, &std::as_const(forced_)}) {
            override_settings(given, *layer);
        }
        Resolved resolved = resolve_for(variant, given);
        std::string label = variant.name;
        std::vector<std::string> swept;
        for (const auto& [key, value] : point) {
            if (resolved.settings.has(key) && !forced_.contains(key)) {
                label += ", " + setting_label(key, value);
                swept.push_back(key);
            }
            if (key == "compression.k" && value.toml() == "1" && sweeps_fractions(variant)) {
                remarks_.insert(value.place.text() + ": k = 1 sends one value. Write 1.0 to send all of them.");
            }
            if (variant.settings.contains(key)) {
                unused_.try_emplace(mention(key, variant.settings.at(key)), "the sweep replaces it");
            }
        }
        for (const auto& [key, value] : given) {
            if (resolved.unused.contains(key)) {
                unused_.try_emplace(mention(key, value), resolved.unused.at(key));
            } else {
                used_.insert(mention(key, value));
            }
        }
        const auto [first, is_new] = variant_of_.try_emplace(resolved.settings.nested().toml(), variant.name);
        if (is_new) {
            experiment.setups.push_back({variant.name, label, std::move(resolved.settings), swept});
        } else if (first->second != variant.name) {
            remarks_.insert(fmt::format("{}: variant {} repeats the settings of {}, which run only once.", file_.text(),
                                        Value{variant.name}.toml(), Value{first->second}.toml()));
        }
    }

    [[nodiscard]] std::vector<std::string> notes() const {
        std::vector<std::string> all(remarks_.begin(), remarks_.end());
        for (const auto& [setting, reason] : unused_) {
            if (!used_.contains(setting)) {
                all.push_back(fmt::format("{} changes no run: {}.", setting, reason));
            }
        }
        return all;
    }

private:
    static bool sweeps_fractions(const Variant& variant) {
        const auto values = variant.sweep.find("compression.k");
        return values != variant.sweep.end() && std::ranges::any_of(values->second, [](const Settings::Map& point) {
                   return point.begin()->second.as<double>() != nullptr;
               });
    }

    static std::string mention(const std::string& key, const Value& value) { return value.place.text() + ": " + key; }

    [[nodiscard]] Resolved resolve_for(const Variant& variant, const Settings::Map& given) const {
        try {
            return resolve(given, file_);
        } catch (const InputError& error) {
            throw in_variant(error, variant.name);
        }
    }

    Settings::Map base_;
    Settings::Map forced_;
    Place file_;
    std::map<std::string, std::string> variant_of_;
    std::map<std::string, std::string> unused_;
    std::set<std::string> used_;
    std::set<std::string> remarks_;
};

}  // namespace

std::size_t run_count(const Experiment& experiment, const std::vector<std::string>& contests) {
    const std::size_t tried = experiment.tuning ? experiment.tuning->seeds : experiment.seeds.size();
    return (contests.size() * tried) +
           (std::set(contests.begin(), contests.end()).size() * (experiment.seeds.size() - tried));
}

InputError in_variant(const InputError& error, const std::string& variant) {
    return variant == "base" ? error
                             : InputError(fmt::format("{} (In variant {}.)", error.what(), Value{variant}.toml()));
}

Experiment parse_experiment(std::string_view document, const Path& file, const std::vector<std::string>& assignments) {
    const Value root = parse_toml(document, file.string());
    if (root.is_empty_table()) {
        throw InputError(Place{file.string()},
                         "the file holds no settings. `gradwire run --help` lists examples to copy.");
    }
    return make_experiment(root, file, assignments);
}

Experiment make_experiment(const Value& root, const Path& file, const std::vector<std::string>& assignments) {
    const Place place{file.string()};
    const std::string folder = file.parent_path().string();
    if (const Value* variant = root.find("variant"); variant != nullptr && variant->as<Value::Table>() != nullptr) {
        read_variants(*variant, folder);  // Says that single brackets are wrong, before its keys seem unknown.
    }
    Settings::Map base = Settings::flatten(root);
    Settings::Map forced = read_assignments(assignments);
    const auto top_level = [&](const std::string& key) {
        const Value written = take(base, key);
        return forced.contains(key) ? take(forced, key) : written;
    };
    const Value name = top_level("name");
    const Value seeds = top_level("seeds");
    Experiment experiment{name.empty() ? file.stem().string() : checked_name(name, "name"),
                          seeds.empty() ? std::vector<std::uint64_t>{1} : checked_seeds(seeds)};
    for (auto entry = forced.lower_bound("select"); entry != forced.end() && entry->first.starts_with("select");) {
        base[entry->first] = entry->second;
        entry = forced.erase(entry);
    }
    experiment.tuning = take_tuning(base, experiment.seeds.size());
    const Value variant_list = take(base, "variant");
    const Sweep common_sweep = take_sweep(base, folder);
    Expander expander(checked_overrides(base, folder), checked_overrides(forced, ""), place);

    std::vector<Variant> variants = read_variants(variant_list, folder);
    std::size_t runs = 0;
    for (Variant& variant : variants) {
        variant.sweep.insert(common_sweep.begin(), common_sweep.end());
        if (variant.sweep.contains("training.rounds") && variant.sweep.contains("training.epochs")) {
            throw InputError(place, "both training.rounds and training.epochs are swept. Keep one of them.");
        }
        runs += std::min(most_runs + 1, saturating_product(sweep_size(variant.sweep), experiment.seeds.size()));
        if (runs > most_runs) {
            throw InputError(place, fmt::format("its variants, sweeps and seeds make more than {} runs, the limit. "
                                                "Split it into several files.",
                                                most_runs));
        }
    }
    experiment.overridden = !assignments.empty();
    for (const Variant& variant : variants) {
        experiment.variants.push_back(variant.name);
        for (std::size_t index = 0; index < sweep_size(variant.sweep); ++index) {
            expander.add(variant, sweep_point(variant.sweep, index), experiment);
        }
    }
    experiment.notes = expander.notes();
    return experiment;
}

std::string read_experiment_text(const Path& file) {
    const InputFile input(file);
    if (input.size() > largest_file) {
        input.refuse(fmt::format("at {} it is too large for an experiment file; the limit is 1 MB.",
                                 bytes_text(static_cast<double>(input.size()))));
    }
    return input.read_text(0, input.size());
}

Experiment load_experiment(const Path& file, const std::vector<std::string>& assignments) {
    return parse_experiment(read_experiment_text(file), file, assignments);
}

std::string single_run_toml(const std::string& name, const std::string& variant, std::uint64_t seed,
                            const Settings& settings) {
    std::string document = fmt::format("name = {}\nseeds = [{}]\n", Value{name}.toml(), seed);
    Settings explicit_settings = settings;
    if (settings.is("aggregation.scheme", "secure") && !settings.has("aggregation.neighbours") &&
        has_many_clients(settings)) {
        explicit_settings.set("aggregation.neighbours", {std::string("all")});  // A run of store format 1 or 2.
    }
    const Value nested = explicit_settings.nested();
    for (const auto& [table, entries] : *nested.as<Value::Table>()) {
        document += fmt::format("\n[{}]\n", table);
        for (const auto& [key, value] : *entries.as<Value::Table>()) {
            document += fmt::format("{} = {}\n", key, value.toml());
        }
    }
    return document + fmt::format("\n[[variant]]\nname = {}\n", Value{variant}.toml());
}

}  // namespace gradwire
