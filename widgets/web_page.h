#pragma once

#include "core/analysis/results/report.h"

namespace gradwire {

/// Writes one HTML file that needs no other, and no network. On any thread.
void write_web_page(const Report& report, const Path& file);

}  // namespace gradwire
