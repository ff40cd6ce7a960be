#pragma once

#include "core/models/tasks/task.h"

namespace gradwire {

/// The arrays of a file as flat vectors. Refuses a file whose names or shapes are not exactly the model's.
ModelValues match_arrays(const std::vector<NamedArray>& arrays, const TaskFacts& model, const Place& file);

/// Refuses weights that were trained on some of the same columns, but with other features for them. Both are
/// descriptions.
void require_same_columns(const Value& saved, const Value& present, const Place& file);

/// The inverse of match_arrays().
std::vector<NamedArray> name_arrays(const ModelValues& values, const TaskFacts& model);

}  // namespace gradwire
