#pragma once

#include <cstddef>

/// docs/tables.md states these.
namespace gradwire::table_limits {

constexpr std::size_t bytes = 500'000'000;   ///< Of all files together.
constexpr std::size_t values = 250'000'000;  ///< Rows × features.
constexpr std::size_t features = 1'000'000;
constexpr std::size_t classes = 1000;
constexpr std::size_t categories = 1000;  ///< Per column.

}  // namespace gradwire::table_limits
