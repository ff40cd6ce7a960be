#pragma once

#include "core/data/dataset.h"
#include "core/data/tables/files.h"

namespace gradwire {

/// Fills `table` from CSV files with the same columns.
void fill_from_csv(const Settings& data, const std::vector<TableFile>& files, Dataset& table);

}  // namespace gradwire
