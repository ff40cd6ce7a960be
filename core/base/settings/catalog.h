#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/settings/option.h"

namespace gradwire {

/// A kind of method, and the key by which an experiment picks one.
struct Family {
    std::string_view noun;
    std::string_view table;  ///< Where the selector and the methods' options stand.
    std::string_view selector;
    std::string_view preset;
    bool codes_values = false;  ///< It follows a method that chooses values, and takes those that go value by value.
    std::string_view mode;      ///< If given, it applies only with this training.mode.

    [[nodiscard]] std::string key(std::string_view option) const {
        return table.empty() ? std::string(option) : std::string(table) + '.' + std::string(option);
    }
};

inline constexpr Family models{"model", "model", "name", "mlp"};
inline constexpr Family layer_types{"layer", "", "type", ""};
inline constexpr Family optimizers{"optimizer", "optimizer", "name", "sgd"};
inline constexpr Family schedules{"schedule", "optimizer.schedule", "kind", "constant"};
inline constexpr Family compressors{"compressor", "compression", "compressor", "none"};
inline constexpr Family value_coders{"compressor", "compression.values", "compressor", "", true};
/// Those of these three families are recipes: they name the parts of a round.
inline constexpr Family modes{"mode", "training", "mode", "data-parallel"};
inline constexpr Family algorithms{"algorithm", "federated", "algorithm", "fedavg", false, "federated"};
inline constexpr Family named_methods{"method", "method", "name", "", false, "data-parallel"};

/// Those of these three add parts to any recipe. The last has methods only in Python, where users write them.
inline constexpr Family attacks{"attack", "attack", "kind", ""};
inline constexpr Family reducers{"reducer", "aggregation", "rule", ""};
inline constexpr Family own_stages{"stage", "stage", "name", ""};

/// How a method describes itself, beside its code.
struct Method {
    /// What a compressor makes of a tensor.
    enum class Reach : std::uint8_t { each_value, chosen_values, whole_matrix };

    std::string name;
    std::string help;
    std::string source;  ///< Who published it.
    std::vector<Option> options;
    Settings::Map presets;                        ///< Its own defaults for keys that come after it.
    std::vector<std::string> without;             ///< Common keys, or beginnings of them, that mean nothing to it.
    std::map<std::string, std::string> known_as;  ///< Other names for it, with any setting that they imply.
    Reach reach = Reach::each_value;
    std::vector<std::string> parts;  ///< Of a recipe.
    bool steps_rows = false;         ///< Of an optimizer: it has a rule for single rows of a table.
    /// Later keys that follow from it and its options, whatever the user gives.
    Settings::Map (*fixes)(const Settings&) = nullptr;
    bool is_guest = false;  ///< Written in Python. Its options may share their keys with others of another sense.
};

/// By name.
std::map<std::string, Method>& methods_of(const Family& family);

/// Adds a method. False, with a line in names_taken_twice(), if the family has one of its name.
bool add_method(const Family& family, const Method& method);
/// Such as: compressor "topk".
std::vector<std::string>& names_taken_twice();

/// The option that picks a method of the family.
Option selector_of(const Family& family);

/// Defining one of these at namespace scope makes a method known everywhere.
template <const Family& Of, class Signature>
class Registered {
public:
    Registered(const Method& method, Signature* factory) {
        if (add_method(Of, method)) {
            factories()[method.name] = factory;
        }
    }

    static Signature& factory(const std::string& name) {
        if (!factories().contains(name)) {  // Only stored settings get this far unchecked.
            throw InputError("there is no " + std::string(Of.noun) + " \"" + name +
                             "\". If it is a plugin's, name that in GRADWIRE_PLUGINS.");
        }
        return *factories().at(name);
    }

private:
    static std::map<std::string, Signature*>& factories() {
        static std::map<std::string, Signature*> known;
        return known;
    }
};

// plugins.cpp
/// Loads the libraries that GRADWIRE_PLUGINS lists, separated by colons. Their methods then stand in the catalog.
/// Call it first, before anything has read that.
void load_plugins();

}  // namespace gradwire
