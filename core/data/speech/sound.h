#pragma once

#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

constexpr std::size_t samples_per_second = 16'000;

/// One channel at `samples_per_second`; full scale is 1.
using Sound = std::vector<float>;

/// The mean of the file's channels, for at most its first `seconds`. Every failure is an InputError that names it.
Sound read_sound(const Path& path, double seconds);

}  // namespace gradwire
