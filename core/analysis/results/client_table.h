#pragma once

#include "core/base/support/text_table.h"
#include "core/models/tasks/client_report.h"

namespace gradwire {

/// The clients that the model serves worst and best, with their most frequent labels.
TextTable client_table(std::vector<ClientReport> clients);

}  // namespace gradwire
