#pragma once

#include "core/runs/store/sqlite.h"

namespace gradwire {

inline constexpr std::int64_t store_format = 3;

/// Refuses a file that is not a store of a known format, without changing it. With `create`, an empty file becomes one
/// and an older one is migrated. Without, an older one stays as it is, and this connection sees it as if migrated.
void open_schema(const Database& database, bool create);

/// Ends that view of an older store once another connection has migrated it.
void follow_migration(const Database& database);

/// Of the file itself.
bool lacks_table(const Database& database, std::string_view name);

}  // namespace gradwire
