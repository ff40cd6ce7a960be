#pragma once

#include <string>
#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

/// Rewrites what edge lists have and CSV lacks: comments become empty lines, and spaces or "::" between columns become
/// tabs. Every line keeps its number.
std::string as_csv_text(std::string_view text, const Path& path, std::vector<std::string>& notes);

}  // namespace gradwire
