#pragma once

#include "core/data/graph/name_index.h"
#include "core/data/tables/sheet.h"

namespace gradwire {

/// Reads a table of edges, labels or ratings. `known` are the ids from earlier files, which no header would hold.
Sheet read_id_sheet(const Settings& data, const Path& path, const NameIndex& known, std::vector<std::string>& notes);

/// Adds the cell's id to `names` and returns its number. Refuses an empty cell.
std::uint32_t id_in_cell(const Sheet& sheet, std::size_t row, std::size_t column, NameIndex& names);

}  // namespace gradwire
