#pragma once

#include "core/base/settings/settings.h"

namespace gradwire {

/// A digest of every resolved setting, and of `inputs`, the digest of what the run reads. A file counts by its content,
/// so the settings that only say where and how to read it are left out.
std::string identity_of(const Settings& settings, const std::string& inputs);

/// What a run shares with longer and shorter ones.
Settings without_length(const Settings& settings);

}  // namespace gradwire
