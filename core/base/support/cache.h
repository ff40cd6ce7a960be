#pragma once

#include <span>
#include <string>

#include "core/base/support/function_ref.h"

namespace gradwire {

/// Whether the name has a file with room for so many bytes.
bool cache_may_hold(const std::string& name, std::size_t bytes);

/// Fills `values` from the user's cache folder if they were left there, undamaged, for the same `name` and `state`.
/// Otherwise they are zeros when `compute` is called. A name has one file, which a new state replaces.
void fill_through_cache(const std::string& name, const std::string& state, std::span<std::byte> values,
                        FunctionRef<void()> compute);

}  // namespace gradwire
