#pragma once

#include "core/data/split.h"

namespace gradwire {

/// How the data's values become a model's inputs, and what its outputs stand for. docs/experiments.md has the keys.
Value::Table describe_inputs(const Dataset& data, const std::vector<Standardization>& channels);

}  // namespace gradwire
