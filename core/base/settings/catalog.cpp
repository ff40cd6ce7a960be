#include "core/base/settings/catalog.h"

namespace gradwire {

std::map<std::string, Method>& methods_of(const Family& family) {
    static std::map<std::string_view, std::map<std::string, Method>> known;
    return known[family.noun];
}

bool add_method(const Family& family, const Method& method) {
    const bool is_new = methods_of(family).try_emplace(method.name, method).second;
    if (!is_new) {
        names_taken_twice().push_back(std::string(family.noun) + " \"" + method.name + '"');
    }
    return is_new;
}

std::vector<std::string>& names_taken_twice() {
    static std::vector<std::string> names;
    return names;
}

Option selector_of(const Family& family) {
    std::vector<std::string> names;
    for (const auto& [name, method] : methods_of(family)) {
        if (!family.codes_values || method.reach == Method::Reach::each_value) {
            names.push_back(name);
        }
    }
    Option selector = Option::choice(
        family.key(family.selector), names,
        family.codes_values ? "How the values that top-k or random-k has chosen travel. Its options stand beside it."
                            : "Which " + std::string(family.noun) + " to use.");
    selector.help += family.mode.empty() ? "" : " Only in " + std::string(family.mode) + " mode.";
    selector.preset = family.preset.empty() ? Value{} : Value{std::string(family.preset)};
    for (const auto& [name, method] : methods_of(family)) {
        for (const auto& [other_name, setting] : method.known_as) {
            selector.hints[other_name] = Value{name}.toml() + (setting.empty() ? "" : " with " + setting);
        }
    }
    return selector;
}

}  // namespace gradwire
