#pragma once

#include "core/data/dataset.h"
#include "core/data/tables/files.h"

namespace gradwire {

/// Fills `table` from files in LIBSVM format.
void fill_from_libsvm(const Settings& data, const std::vector<TableFile>& files, Dataset& table);

}  // namespace gradwire
