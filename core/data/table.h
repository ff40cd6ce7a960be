#pragma once

#include "core/data/dataset.h"
#include "core/settings/settings.h"

namespace gradwire {

/// The CSV or LIBSVM data that a [data] table names.
Dataset load_table(const Settings& data);

}  // namespace gradwire
