#include "core/runs/store/store.h"

namespace gradwire {

void Store::save_clients(RunId id, const std::vector<ClientReport>& clients) {
    Transaction transaction(database_);
    const RunId row = row_to_write(id);
    database_.execute("DELETE FROM client WHERE run = ?", row);
    Statement add_client(database_, "INSERT INTO client VALUES (?, ?, ?, ?, ?, ?, ?)");
    Statement add_label(database_, "INSERT INTO client_label VALUES (?, ?, ?, ?)");
    std::size_t number = 0;
    for (const ClientReport& client : clients) {
        add_client
            .with(row, ++number, client.name, client.examples, client.correct, client.test_examples,
                  client.test_correct)
            .next();
        for (const auto& [label, examples] : client.label_counts) {
            add_label.with(row, number, label, examples).next();
        }
    }
    transaction.commit();
}

std::vector<ClientReport> Store::clients(RunId id) const {
    std::vector<ClientReport> clients;
    Statement row = database_.query(
        "SELECT number, name, c.examples, correct, test_examples, test_correct, label, ifnull(l.examples, 0) "
        "FROM client c LEFT JOIN client_label l USING (run, number) WHERE run = ? ORDER BY number",
        id);
    for (std::size_t number = 0; row.next();) {
        if (row.size(0) != number) {
            number = row.size(0);
            clients.push_back({row.text(1), {}, row.size(2), row.size(3), row.size(4), row.size(5)});
        }
        if (row.size(7) != 0) {
            clients.back().label_counts[row.text(6)] = row.size(7);
        }
    }
    return clients;
}

void Store::save_client_updates(RunId id, const std::vector<ClientUpdates>& clients) {
    Transaction transaction(database_);
    const RunId row = row_to_write(id);
    database_.execute("DELETE FROM client_update WHERE run = ?", row);
    Statement add(database_, "INSERT INTO client_update VALUES (?, ?, ?, ?, ?)");
    for (std::size_t number = 0; const ClientUpdates& client : clients) {
        add.with(row, ++number, client.name, client.updates, client.staleness).next();
    }
    transaction.commit();
}

std::vector<ClientUpdates> Store::client_updates(RunId id) const {
    Statement rows =
        database_.query("SELECT name, updates, staleness FROM client_update WHERE run = ? ORDER BY number", id);
    return rows.all([](const Statement& row) { return ClientUpdates{row.text(0), row.size(1), row.size(2)}; });
}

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
    Statement rows = database_.query(
        "SELECT name, number, size, received, updated FROM shard WHERE run = ? ORDER BY name, number", id);
    return rows.all([](const Statement& row) {
        return ShardReport{row.text(0), row.size(1), row.size(2), row.size(3), row.size(4)};
    });
}

}  // namespace gradwire
