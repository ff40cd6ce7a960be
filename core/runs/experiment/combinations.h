#pragma once

#include "core/base/settings/settings.h"

namespace gradwire {

/// Whether model.name is one that trains tables.
bool is_embedding_model(const Settings& settings);

/// Refuses common keys that contradict each other or the chosen methods. What depends on one method's own options,
/// or on the data, is refused where that method is built.
void check_combinations(const Settings& settings);

}  // namespace gradwire
