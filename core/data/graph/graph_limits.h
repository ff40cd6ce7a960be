#pragma once

#include <cstddef>

/// docs/graphs.md states these.
namespace gradwire::graph_limits {

constexpr std::size_t names = 20'000'000;  ///< Of nodes, of users and of items in files.
constexpr std::size_t relations = 65'536;

}  // namespace gradwire::graph_limits
