#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/support/function_ref.h"

namespace gradwire {

/// The `count` values that `compute` writes. They come from the user's cache folder if this very program left them
/// there, undamaged, for the same `source` and `state`. A source has one file, which a new state replaces.
std::vector<float> cached_features(const std::string& source, const std::string& state, std::size_t count,
                                   FunctionRef<void(std::span<float>)> compute);

}  // namespace gradwire
