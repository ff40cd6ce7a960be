#pragma once

#include "core/training/task.h"

namespace gradwire {

/// The arrays of a file as flat vectors. Refuses a file whose names or shapes are not exactly the model's.
ModelValues match_arrays(const std::vector<NamedArray>& arrays, const TaskFacts& model, const Place& file);

/// The inverse.
std::vector<NamedArray> name_arrays(const ModelValues& values, const TaskFacts& model);

}  // namespace gradwire
