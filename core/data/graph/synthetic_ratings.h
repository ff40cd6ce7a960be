#pragma once

#include "core/data/graph/graph.h"

namespace gradwire {

/// Sets the numbers of users and items in `set`, adds a note, and returns the ratings. docs/graphs.md has the formula.
std::vector<Rating> synthetic_ratings(const Settings& data, Ratings& set);

}  // namespace gradwire
