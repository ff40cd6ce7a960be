#pragma once

#include "core/analysis/results/report.h"

namespace gradwire {

/// Writes one HTML file that needs no other, and has no script.
void write_web_page(const Report& report, const Path& file);

}  // namespace gradwire
