#include "core/runs/store/store.h"

namespace gradwire {

void Store::save_shards(RunId id, const std::vector<ShardReport>& shards) {
    Transaction transaction(database_);
    const RunId row = row_to_write(id);
    database_.execute("DELETE FROM shard WHERE run = ?", row);
    Statement add(database_, "INSERT INTO shard VALUES (?, ?, ?, ?, ?, ?)");
    for (const ShardReport& shard : shards) {
        add.with(row, shard.table, shard.shard, shard.rows, shard.received, shard.updated).next();
    }
    transaction.commit();
}

std::vector<ShardReport> Store::shards(RunId id) const {
    std::vector<ShardReport> shards;
    Statement row = database_.query(
        "SELECT name, number, size, received, updated FROM shard WHERE run = ? ORDER BY name, number", id);
    while (row.next()) {
        shards.push_back({row.text(0), row.size(1), row.size(2), row.size(3), row.size(4)});
    }
    return shards;
}

}  // namespace gradwire
