#pragma once

#include <algorithm>
#include <cstddef>

/// docs/tables.md states these.
namespace gradwire::table_limits {

constexpr std::size_t bytes = 500'000'000;   ///< Of all files together.
constexpr std::size_t values = 250'000'000;  ///< Rows × features.
constexpr std::size_t features = 1'000'000;
constexpr std::size_t classes = 1000;
constexpr std::size_t categories = 1000;  ///< Per column.

/// Classes need 2 examples each on average, but up to 20 are believed however few the examples are.
constexpr std::size_t classes_among(std::size_t examples) { return std::clamp<std::size_t>(examples / 2, 20, classes); }

}  // namespace gradwire::table_limits
