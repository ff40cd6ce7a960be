#pragma once

#include "core/store/sqlite.h"

namespace gradwire {

inline constexpr std::int64_t store_format = 1;

/// Refuses a file that is not a store of a known format, without changing it. With `create`, an empty file becomes one.
void open_schema(const Database& database, bool create);

/// A store from before federated mode does, until it is opened for writing.
bool lacks_client_tables(const Database& database);

}  // namespace gradwire
