#pragma once

#include "core/base/settings/value.h"

namespace gradwire {

/// Checks a list of layers against their descriptions. Each comes back with its keys in one order.
Value checked_layer_list(const Value& layers);

/// The same for the rules of [compression].
Value checked_rule_list(const Value& rules);

}  // namespace gradwire
