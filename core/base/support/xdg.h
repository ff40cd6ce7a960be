#pragma once

#include "core/base/support/files.h"

namespace gradwire {

/// gradwire's folder under the one that an XDG variable names, or else under `in_home`. Empty without a home.
Path xdg_folder(const char* variable, const Path& in_home);

}  // namespace gradwire
