#pragma once

#include <cstddef>
#include <limits>

#include "core/base/support/portable.h"

namespace gradwire {

GRADWIRE_PORTABLE constexpr std::size_t ceil_div(std::size_t value, std::size_t divisor) {
    return (value + divisor - 1) / divisor;
}

GRADWIRE_PORTABLE constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
    return ceil_div(value, multiple) * multiple;
}

/// a·b, or the largest size if that overflows, so that a limit checked afterwards still refuses it.
constexpr std::size_t saturating_product(std::size_t a, std::size_t b) {
    constexpr std::size_t largest = std::numeric_limits<std::size_t>::max();
    return a != 0 && b > largest / a ? largest : a * b;
}

}  // namespace gradwire
