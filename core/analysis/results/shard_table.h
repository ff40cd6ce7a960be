#pragma once

#include "core/base/support/text_table.h"
#include "core/models/embedding/shard_report.h"

namespace gradwire {

/// A row per table, with its least and most loaded shards. `shards` lie table after table.
TextTable shard_table(const std::vector<ShardReport>& shards);

}  // namespace gradwire
