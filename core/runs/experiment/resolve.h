#pragma once

#include <map>
#include <string>

#include "core/base/settings/settings.h"

namespace gradwire {

/// Refuses unknown keys, and values that no method takes, among settings that were written together. Relative file
/// names are taken from `folder`.
Settings::Map checked_overrides(const Settings::Map& given, const std::string& folder);

/// Lays `overrides` over `settings`, key by key. Giving rounds drops earlier epochs, and the other way round.
void override_settings(Settings::Map& settings, const Settings::Map& overrides);

struct Resolved {
    Settings settings;                          ///< Everything that applies, defaults included.
    std::map<std::string, std::string> unused;  ///< Given keys that do not apply, with the reasons.
};

/// Completes one run's settings, and refuses combinations that make no sense.
Resolved resolve(const Settings::Map& given, const Place& file);

/// What resolve() would take, each by its full key and with its default. This goes on where settings do not fit
/// together.
std::vector<Option> applicable_options(const Settings::Map& given);

/// Of any method, whether or not it applies.
std::optional<Option> option_named(const std::string& key);

}  // namespace gradwire
