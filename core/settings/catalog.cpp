#include "core/settings/catalog.h"

namespace gradwire {

std::map<std::string, Method>& methods_of(const Family& family) {
    static std::map<std::string_view, std::map<std::string, Method>> known;
    return known[family.noun];
}

Option selector_of(const Family& family) {
    std::vector<std::string> names;
    for (const auto& [name, method] : methods_of(family)) {
        names.push_back(name);
    }
    Option selector =
        Option::choice(family.key(family.selector), names, "Which " + std::string(family.noun) + " to use.");
    selector.preset = family.preset.empty() ? Value{} : Value{std::string(family.preset)};
    for (const auto& [name, method] : methods_of(family)) {
        for (const auto& [other_name, setting] : method.known_as) {
            selector.hints[other_name] = Value{name}.toml() + (setting.empty() ? "" : " with " + setting);
        }
    }
    return selector;
}

}  // namespace gradwire
