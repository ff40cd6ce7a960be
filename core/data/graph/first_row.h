#pragma once

#include "core/data/graph/name_index.h"
#include "core/data/tables/sheet.h"

namespace gradwire {

struct HeaderVerdict {
    bool is_header = false;
    bool is_plain = true;
};

/// Judges the first row of a sheet that was read as having no header. `known` are the ids from earlier files.
/// Unlike a table's categories, ids may all be new words, and they recur across columns and files.
HeaderVerdict judge_row_above_ids(const Settings& data, const Sheet& sheet, const NameIndex& known);

}  // namespace gradwire
