#include "core/settings/layer_list.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/settings/catalog.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

Value checked_layer(const Value& layer) {
    const Option selector = selector_of(layer_types);
    const Value* type = layer.find(selector.key);
    if (type == nullptr) {
        throw InputError(layer.place,
                         fmt::format(R"(a layer must be a table with a type, such as {{ type = "relu" }}, )"
                                     "but this one is {}.",
                                     layer.toml().substr(0, 200)));
    }
    Value::Table checked{{selector.key, selector.checked(*type, "the layer's type")}};
    const Method& method = methods_of(layer_types).at(checked.front().value.text());
    std::vector<std::string> keys;
    std::ranges::transform(method.options, std::back_inserter(keys), &Option::key);
    for (const auto& [key, value] : *layer.as<Value::Table>()) {
        if (key != selector.key && std::ranges::count(keys, key) == 0) {
            throw InputError(value.place,
                             fmt::format("a {} layer has no option {}. {}", method.name, key,
                                         keys.empty() ? "It takes none." : "Did you mean " + nearest(key, keys) + '?'));
        }
    }
    for (const Option& option : method.options) {
        if (const Value* given = layer.find(option.key)) {
            checked.push_back({option.key, option.checked(*given, option.key)});
        } else if (option.is_required) {
            throw InputError(layer.place,
                             fmt::format("a {} layer needs {}: {}.", method.name, option.key, option.accepted()));
        } else if (!option.preset.empty()) {
            checked.push_back({option.key, option.preset});
        }
    }
    return {std::move(checked), layer.place};
}

}  // namespace

Value checked_layer_list(const Value& layers) {
    Value::List checked;
    std::ranges::transform(std::get<Value::List>(layers.data), std::back_inserter(checked), checked_layer);
    return {std::move(checked), layers.place};
}

}  // namespace gradwire
