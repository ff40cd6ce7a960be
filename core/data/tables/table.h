#pragma once

#include "core/base/settings/settings.h"
#include "core/data/dataset.h"

namespace gradwire {

/// The CSV or LIBSVM data that a [data] table names.
Dataset load_table(const Settings& data);

}  // namespace gradwire
