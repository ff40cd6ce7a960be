#pragma once

#include <span>

#include "core/data/tables/sheet.h"

namespace gradwire {

/// Why three columns look like source, target and a weight or time rather than head, relation and tail. Empty if
/// they do not.
std::string doubt_about_triples(const Sheet& sheet, std::span<const std::size_t> columns);

/// Why the last of user, item and rating looks like ids or times. Empty if it does not, or if no other column could
/// be the ratings, since counts of plays look the same.
std::string doubt_about_ratings(const Sheet& sheet, std::span<const std::size_t> columns, bool has_spare_columns);

/// Among a sample of the rows, if they are many.
std::size_t different_values(const Sheet& sheet, std::size_t column);

}  // namespace gradwire
