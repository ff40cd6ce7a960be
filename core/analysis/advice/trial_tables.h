#pragma once

#include "core/base/support/text_table.h"
#include "core/runs/store/trial.h"

namespace gradwire {

/// A row for each trial, with the sums over its tensors.
TextTable trial_table(const std::vector<Trial>& trials);

/// A line for each tensor of each trial, unrounded.
std::string tensor_csv(const std::vector<Trial>& trials);

}  // namespace gradwire
