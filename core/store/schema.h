#pragma once

#include "core/store/sqlite.h"

namespace gradwire {

inline constexpr std::int64_t store_format = 1;

/// Refuses a file that is not a store of a known format, without changing it. With `create`, an empty file becomes one.
void open_schema(const Database& database, bool create);

/// An older store lacks "client", "shard", "annotation", "replay" and "kept_state" until it is opened for writing.
bool lacks_table(const Database& database, std::string_view name);

}  // namespace gradwire
