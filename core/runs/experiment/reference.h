#pragma once

#include <string>
#include <vector>

#include "core/base/support/text_table.h"

namespace gradwire {

/// A table of what gradwire knows, made from the descriptions that validation uses.
struct ReferenceTopic {
    std::string name;
    TextTable table;
};

/// keys, models, layers, optimizers, schedules, compressors, devices and metrics.
std::vector<ReferenceTopic> reference_topics();

}  // namespace gradwire
