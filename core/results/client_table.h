#pragma once

#include "core/results/text_table.h"
#include "core/training/client_report.h"

namespace gradwire {

/// The clients that the model serves worst and best, with their most frequent labels.
TextTable client_table(std::vector<ClientReport> clients);

}  // namespace gradwire
