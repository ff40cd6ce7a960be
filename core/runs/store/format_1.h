#pragma once

#include "core/base/settings/settings.h"

/// The settings of runs that were stored in format 1. Nothing here may follow a change of today's defaults.
namespace gradwire::format_1 {

/// Writes out the settings that came later, with the values that mean what the run did.
Settings completed(Settings stored);

/// Whether a run got this value of the key without asking.
bool was_default(const Settings& settings, const std::string& key);

/// That format left defaults out of an identity, and did not keep `inputs` apart. So its runs keep their identities
/// until a plan brings their inputs again.
std::string identity_of(const Settings& settings, const std::string& inputs);

}  // namespace gradwire::format_1
