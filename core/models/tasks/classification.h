#pragma once

#include "core/models/tasks/task.h"

namespace gradwire {

/// Mean cross-entropy of a network on the run's data set. `layers` has passed checked_layer_list().
std::unique_ptr<Task> make_classification(const TaskContext& context, const Value& layers);

}  // namespace gradwire
