#include "core/runs/experiment/resolve.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "core/base/support/text.h"
#include "core/methods/part.h"
#include "core/round/theory.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

/// Two ways to say one thing. A table may give only one, and that drops the other from the tables below it.
constexpr std::array<std::pair<const char*, const char*>, 4> rivals{
    {{"training.rounds", "training.epochs"},
     {"federated.local_epochs", "federated.local_steps"},
     {"data.name", "data.path"},
     {"privacy.noise", "privacy.target_epsilon"}}};

/// An option that a key may mean, and the method that has it, if it is not a common one.
struct Meaning {
    Option option;
    std::string method;
    bool is_guest = false;
};

std::vector<Meaning> meanings_of(const std::string& key) {
    std::vector<Meaning> found;
    const auto common = std::ranges::find(common_options(), key, &Option::key);
    if (common != common_options().end()) {
        found.push_back({*common, ""});
    }
    for (const Family* family : families_in_use()) {
        if (key == family->key(family->selector)) {
            found.push_back({selector_of(*family), ""});
        }
        for (const auto& [name, method] : methods_of(*family)) {
            for (const Option& option : method.options) {
                if (key == family->key(option.key)) {
                    found.push_back({option, name, method.is_guest});
                }
            }
        }
    }
    return found;
}

/// A key that stands in the table of this name; empty if there is no such table.
std::string key_in(const std::string& table) {
    const std::vector<std::string> keys = all_keys();
    const auto member =
        std::ranges::find_if(keys, [&](const std::string& key) { return key.starts_with(table + '.'); });
    return member == keys.end() ? "" : *member;
}

/// A method that is unknown, such as that of a missing plugin, is the cause of its unknown keys.
void check_methods(const Settings::Map& given) {
    for (const Family* family : families_in_use()) {
        if (const auto chosen = given.find(family->key(family->selector)); chosen != given.end()) {
            static_cast<void>(meanings_of(chosen->first).front().option.checked(chosen->second, chosen->first));
        }
    }
}

[[noreturn]] void refuse_unknown(const std::string& key, const Value& value) {
    if (const std::string member = key_in(key); !member.empty()) {
        throw InputError(value.place, fmt::format("{} is {}, but must be a table. Did you mean the key {}?", key,
                                                  value.toml().substr(0, 200), member));
    }
    if (key.starts_with("compression.rules.")) {
        throw InputError(value.place, "compression.rules is a list. Put its rules in brackets: rules = [{ … }].");
    }
    if (const std::string last = key.substr(key.rfind('.') + 1); last == "seeds" || last == "seed") {
        throw InputError(
            value.place,
            fmt::format("{} cannot stand here. All variants share one list, above the first table: seeds = [1, 2].",
                        key));
    }
    std::vector<std::string> candidates = all_keys();
    if (value.is_empty_table()) {
        std::ranges::for_each(candidates, [](std::string& known) { known.resize(known.rfind('.')); });
    }
    candidates.insert(candidates.end(), {"name", "seeds", "variant", "sweep", "select"});
    throw InputError(value.place, fmt::format("{} is not a setting. Did you mean {}?", one_line(key.substr(0, 200)),
                                              nearest_key(key, candidates)));
}

std::string absolute_path(const std::filesystem::path& folder, const std::string& typed) {
    const char* home = std::getenv("HOME");
    const std::string path = home != nullptr && typed.starts_with("~/") ? home + typed.substr(1) : typed;
    return std::filesystem::absolute(folder / path).lexically_normal().string();
}

bool is_embedding_model(const Settings& settings) {
    return methods_of(models).at(settings.text("model.name")).presets.contains("training.mode");
}

/// Tables are trained in the embedding mode, and nothing else is.
void check_mode(const Settings& settings) {
    settings.refuse_if(
        has_tables(settings) && !is_embedding_model(settings), "model.name",
        R"(which has no tables. The embedding mode trains "rgcn", "complex", "distmult" or "factorization".)");
    if (!has_tables(settings) && is_embedding_model(settings)) {
        settings.refuse("training.mode",
                        fmt::format(R"(but "{}" trains tables. Use "embedding".)", settings.text("model.name")));
    }
    settings.refuse_if(settings.is("data.name", "dictionary") && !reads_text(settings), "data.name",
                       R"(which is a text. Train model.name = "gpt" on it.)");
    const bool is_sparse = settings.has("optimizer.state_dtype");
    if (!has_tables(settings) &&
        (is_sparse || settings.is("data.name", "wordnet") || settings.is("data.name", "synthetic-ratings"))) {
        settings.refuse(is_sparse ? "optimizer.name" : "data.name",
                        R"(which is for the tables of training.mode = "embedding".)");
    }
}

/// The embedding mode has a default model and optimizer of its own, and a text has a default model.
Settings::Map with_mode_defaults(Settings::Map given, const Place& file) {
    const Settings written(given, file);
    const bool names_its_model = written.has("model.name") && is_embedding_model(written);
    if (has_tables(written) || (names_its_model && !written.has("training.mode"))) {
        given.try_emplace("model.name", Value{std::string("rgcn"), written.place_of("training.mode")});
        given.try_emplace("optimizer.name", Value{std::string("sparse-adam"), file});
    }
    if (written.has("data.tokenizer") || written.is("data.name", "dictionary")) {
        given.try_emplace("model.name", Value{std::string("gpt"), file});
    }
    return given;
}

class Resolver {
public:
    Resolver(const Settings::Map& given, const Place& file, bool refuses = true)
        : given_(given), refuses_(refuses), result_{Settings({}, file)} {}

    [[nodiscard]] const std::vector<Option>& applied() const { return applied_; }

    Resolved run() {
        const auto mode = std::ranges::find(common_options(), modes.key(modes.selector), &Option::key);
        for (const Family* family : families_in_use()) {
            take_method(*family);
            if (family == &models) {  // Which may imply the mode, on which other families depend.
                take_common(*mode);
                if (reads_text(result_.settings)) {
                    chosen_.push_back(&text_defaults());
                }
            }
        }
        for (const Option& option : common_options()) {
            if (&option != &*mode) {
                take_common(option);
            }
        }
        for (const auto& [key, value] : given_) {
            if (!result_.settings.has(key) && !result_.unused.contains(key)) {
                result_.unused[key] = why_unused(key);
            }
        }
        return std::move(result_);
    }

private:
    [[nodiscard]] bool chooses_values() const {
        return methods_of(compressors).at(result_.settings.text("compression.compressor")).reach ==
               Method::Reach::chosen_values;
    }

    [[nodiscard]] std::string why_unused(const std::string& key) const {
        if (key.starts_with(value_coders.table) && !chooses_values()) {
            return "only a compressor that chooses values has a coder for them";
        }
        return "it is an option of " + alternatives(transformed(meanings_of(key), &Meaning::method), "and") +
               (key.starts_with("compression.") &&
                        (given_.contains("compression.rules") || given_.contains("compression.values.compressor"))
                    ? ", and a rule or values takes options inside its own braces"
                    : "");
    }

    void take_method(const Family& family) {
        if (!family.mode.empty() && !result_.settings.is("training.mode", family.mode)) {
            leave_out(family.key(family.selector), fmt::format("it applies only in {} mode", family.mode));
            return;
        }
        if (family.codes_values && !chooses_values()) {
            return;
        }
        const Option selector = selector_of(family);
        take(selector.key, selector);
        if (!result_.settings.has(selector.key)) {
            return;
        }
        const Method& method = methods_of(family).at(result_.settings.text(selector.key));
        applied_.back().help += fmt::format(R"( "{}": {})", method.name, method.help);
        // A coder's own defaults are for when it is the compressor, and rules may compress where that does not.
        if (!family.codes_values && (method.name != compressors.preset || !given_.contains("compression.rules"))) {
            chosen_.push_back(&method);
        }
        for (const Option& option : method.options) {
            take(family.key(option.key), option);
        }
        for (const auto& [key, value] : method.fixes == nullptr ? Settings::Map{} : method.fixes(result_.settings)) {
            fixed_[key] = {value, method.name};
        }
    }

    void take_common(const Option& option) {
        for (const Method* method : chosen_) {
            if (std::ranges::any_of(method->without,
                                    [&](const auto& start) { return option.key.starts_with(start); })) {
                leave_out(option.key, fmt::format("it means nothing with \"{}\"", method->name));
                return;
            }
        }
        take(option.key, option);
        for (const Value& rule :
             option.key == "compression.rules" ? result_.settings.list(option.key) : Value::List{}) {
            if (const std::string name = rule.find("compressor")->text(); name != compressors.preset) {
                chosen_.push_back(&methods_of(compressors).at(name));
            }
        }
    }

    void take(const std::string& key, Option option) {
        for (const Method* method : chosen_) {
            option.preset = method->presets.contains(key) ? method->presets.at(key) : option.preset;
        }
        for (const auto& [first, second] : rivals) {
            if ((key == first && given_.contains(second)) || (key == second && given_.contains(first))) {
                option.preset = {};
            }
        }
        if (option.condition.holds != nullptr && !option.condition.holds(result_.settings)) {
            leave_out(key, "it applies only " + option.condition.text);
            return;
        }
        applied_.push_back(option);
        applied_.back().key = key;
        applied_.back().preset = option.preset_for(result_.settings);
        if (fixed_.contains(key)) {
            take_fixed(key);
        } else if (given_.contains(key)) {
            result_.settings.set(key, option.checked(given_.at(key), key));
        } else if (option.is_required && refuses_) {
            const std::string table = key.substr(0, key.rfind('.'));
            result_.settings.refuse(table + (result_.settings.has(table + ".name") ? ".name" : ".kind"),
                                    fmt::format("which needs {}: {}.", key, option.accepted()));
        } else if (!applied_.back().preset.empty()) {
            result_.settings.set(key, applied_.back().preset);
        }
    }

    void take_fixed(const std::string& key) {
        const auto& [value, method] = fixed_.at(key);
        applied_.back().preset = value;
        applied_.back().help = fmt::format(R"(Fixed by "{}". {})", method, applied_.back().help);
        if (!value.empty()) {
            result_.settings.set(key, value);
        }
        if (given_.contains(key) && given_.at(key).toml() != value.toml()) {
            leave_out(key, fmt::format(R"(with "{}" it is {})", method, value.empty() ? "not used" : value.toml()));
        }
    }

    void leave_out(const std::string& key, const std::string& reason) {
        if (given_.contains(key)) {
            result_.unused[key] = reason;
        }
    }

    const Settings::Map& given_;
    bool refuses_;
    Resolved result_;
    std::vector<Option> applied_;
    std::vector<const Method*> chosen_;
    std::map<std::string, std::pair<Value, std::string>> fixed_;  // By key: its value, and the method that fixes it.
};

}  // namespace

Settings::Map checked_overrides(const Settings::Map& given, const std::string& folder) {
    Settings::Map checked;
    for (const auto& [key, value] : given) {
        if (value.is_empty_table() && (key == "sweep" || !key_in(key).empty())) {
            continue;
        }
        const std::vector<Meaning> meanings = meanings_of(key);
        if (meanings.empty()) {
            check_methods(given);
            refuse_unknown(key, value);
        }
        // Where methods that share a key differ in what it takes, only the chosen one checks it.
        const Option& option = meanings.front().option;
        const bool is_ambiguous = std::ranges::any_of(
            meanings, [&](const Meaning& other) { return other.is_guest || other.option.kind != option.kind; });
        Value& result = checked[key] = is_ambiguous ? value : option.checked(value, key);
        if (option.kind == Option::Kind::path) {
            result.data = absolute_path(folder, result.text());
        }
    }
    const Settings written(checked, {});
    for (const auto& [first, second] : rivals) {
        if (written.has(first) && written.has(second)) {
            written.refuse(second, fmt::format("but {} is given too. Keep one of them.", first));
        }
    }
    if (written.has("model.layers")) {
        if (written.has("model.name") && !written.is("model.name", "custom")) {
            written.refuse("model.name", "but model.layers is given too. Keep one of them.");
        }
        checked["model.name"] = {std::string("custom"), written.value("model.layers").place};
    }
    return checked;
}

void override_settings(Settings::Map& settings, const Settings::Map& overrides) {
    for (const auto& [first, second] : rivals) {
        if (overrides.contains(first) || overrides.contains(second)) {
            settings.erase(first);
            settings.erase(second);
        }
    }
    for (const auto& [key, value] : overrides) {
        settings[key] = value;
    }
}

std::vector<Option> applicable_options(const Settings::Map& given) {
    const Settings::Map completed = with_mode_defaults(given, {});
    Resolver resolver(completed, {}, false);
    resolver.run();
    std::vector<Option> options = resolver.applied();
    for (Option& option : options) {
        if (completed.contains(option.key) && !given.contains(option.key)) {
            option.preset = completed.at(option.key);
        }
    }
    return options;
}

std::optional<Option> option_named(const std::string& key) {
    std::vector<Meaning> meanings = meanings_of(key);
    if (meanings.empty()) {
        return std::nullopt;
    }
    meanings.front().option.key = key;
    return meanings.front().option;
}

Resolved resolve(const Settings::Map& given, const Place& file) {
    Resolved resolved = Resolver(with_mode_defaults(given, file), file).run();
    if (given.contains("training.epochs") && !resolved.settings.has("training.epochs")) {
        Settings(given, file)
            .refuse("training.epochs", "but this model has no data to pass over. Give training.rounds.");
    }
    check_mode(resolved.settings);
    check_recipe(resolved.settings);
    check_theory(resolved.settings);
    return resolved;
}

}  // namespace gradwire
