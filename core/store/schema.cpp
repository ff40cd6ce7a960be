#include "core/store/schema.h"

#include <fmt/core.h>

namespace gradwire {
namespace {

constexpr std::int64_t application_id = 0x67726477;  // "grdw"

constexpr std::string_view tables = R"(
CREATE TABLE run (
    id INTEGER PRIMARY KEY,
    experiment TEXT NOT NULL,
    variant TEXT NOT NULL,
    seed INTEGER NOT NULL,
    identity TEXT NOT NULL,            -- a digest of the settings and the data
    config TEXT NOT NULL,
    rounds INTEGER NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    backend TEXT NOT NULL,
    version TEXT NOT NULL,
    message TEXT NOT NULL DEFAULT '',
    owner TEXT NOT NULL DEFAULT '',    -- the process that is running it
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    UNIQUE (experiment, identity, seed)
);
CREATE TABLE metric (
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    name TEXT NOT NULL,
    round INTEGER NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (run, name, round)
) WITHOUT ROWID;
CREATE TABLE checkpoint (
    run INTEGER PRIMARY KEY REFERENCES run ON DELETE CASCADE,
    round INTEGER NOT NULL,
    evaluated_round INTEGER NOT NULL,
    wall_seconds REAL NOT NULL,
    compute_seconds REAL NOT NULL,
    encode_seconds REAL NOT NULL,
    decode_seconds REAL NOT NULL
);
CREATE TABLE tensor (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    role TEXT NOT NULL,                -- 'weights' (float32) or 'checkpoint' (bytes)
    name TEXT NOT NULL,
    shape TEXT NOT NULL,
    UNIQUE (run, role, name)
);
CREATE TABLE chunk (
    tensor INTEGER NOT NULL REFERENCES tensor ON DELETE CASCADE,
    first_byte INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (tensor, first_byte)
);
CREATE VIEW runs AS SELECT id, experiment, variant, seed, status, backend, config FROM run;
CREATE VIEW metrics AS SELECT run, round, name, value FROM metric;
)";

// These are added to a store when it is first opened for writing. Older programs are not disturbed.
constexpr std::string_view client_tables = R"(
CREATE TABLE client (
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    examples INTEGER NOT NULL,
    correct INTEGER NOT NULL,
    test_examples INTEGER NOT NULL,
    test_correct INTEGER NOT NULL,
    PRIMARY KEY (run, number)
) WITHOUT ROWID;
CREATE TABLE client_label (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    label TEXT NOT NULL,
    examples INTEGER NOT NULL,
    PRIMARY KEY (run, number, label),
    FOREIGN KEY (run, number) REFERENCES client ON DELETE CASCADE
) WITHOUT ROWID;
CREATE VIEW IF NOT EXISTS clients AS
    SELECT run, name AS client, examples, 1.0 * correct / examples AS accuracy,
           test_examples, 1.0 * test_correct / test_examples AS test_accuracy FROM client;
CREATE VIEW IF NOT EXISTS client_labels AS
    SELECT run, name AS client, label, l.examples FROM client JOIN client_label l USING (run, number);
)";

constexpr std::string_view shard_tables = R"(
CREATE TABLE shard (
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    size INTEGER NOT NULL,
    received INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    PRIMARY KEY (run, name, number)
) WITHOUT ROWID;
CREATE VIEW IF NOT EXISTS shards AS SELECT run, name AS table_name, number AS shard, size, received, updated FROM shard;
)";

constexpr std::string_view annotation_tables = R"(
CREATE TABLE annotation (
    run INTEGER PRIMARY KEY REFERENCES run ON DELETE CASCADE,
    title TEXT NOT NULL,
    tags TEXT NOT NULL,
    note TEXT NOT NULL
);
CREATE TABLE deleted_run (id INTEGER PRIMARY KEY, experiment TEXT NOT NULL, identity TEXT NOT NULL);
CREATE VIEW IF NOT EXISTS annotations AS SELECT run, title, tags, note FROM annotation;
)";

constexpr std::string_view replay_tables = R"(
CREATE TABLE replay (
    id INTEGER PRIMARY KEY,
    identity TEXT NOT NULL UNIQUE,     -- a digest of the files, the settings, the seed, the device and the version
    recording TEXT NOT NULL,
    experiment TEXT NOT NULL,
    variant TEXT NOT NULL,
    seed INTEGER NOT NULL,
    steps INTEGER NOT NULL,
    workers INTEGER NOT NULL,
    device TEXT NOT NULL,
    config TEXT NOT NULL
);
CREATE TABLE replay_tensor (
    replay INTEGER NOT NULL REFERENCES replay ON DELETE CASCADE,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    shape TEXT NOT NULL,
    bytes REAL NOT NULL,
    reply_bytes REAL NOT NULL,
    encode_seconds REAL NOT NULL,
    decode_seconds REAL NOT NULL,
    add_seconds REAL NOT NULL,
    missing REAL NOT NULL,             -- these four are norms
    exact REAL NOT NULL,
    missing_sum REAL NOT NULL,
    exact_sum REAL NOT NULL,
    PRIMARY KEY (replay, number)
) WITHOUT ROWID;
CREATE VIEW IF NOT EXISTS replays AS SELECT id, recording, experiment, variant, seed, steps, workers, device, config FROM replay;
CREATE VIEW IF NOT EXISTS replay_tensors AS
    SELECT replay, name AS tensor, shape, bytes, reply_bytes, iif(missing = 0, 0.0, missing / exact) AS recovery_error,
           iif(missing_sum = 0, 0.0, missing_sum / exact_sum) AS accumulated_error, encode_seconds, decode_seconds
    FROM replay_tensor;
)";

constexpr std::string_view kept_state_table = R"(
CREATE TABLE kept_state (              -- the checkpoints of finished runs
    run INTEGER PRIMARY KEY REFERENCES checkpoint ON DELETE CASCADE,
    lineage TEXT NOT NULL,             -- like the identity, without the run's length
    bytes INTEGER NOT NULL,
    pinned INTEGER NOT NULL
);
CREATE INDEX kept_state_by_lineage ON kept_state (lineage);
)";

bool is_empty(const Database& database) { return database.integer("SELECT count(*) FROM sqlite_schema") == 0; }

}  // namespace

bool lacks_table(const Database& database, std::string_view name) {
    return !database.query("SELECT 1 FROM sqlite_schema WHERE name = ?", name).next();
}

void open_schema(const Database& database, bool create) {
    const Place place{database.path().string()};
    // SQLite takes a file of one byte for an empty one.
    if (std::error_code ignored; create && is_empty(database) && file_size(database.path(), ignored) != 1) {
        Transaction transaction(database);
        if (is_empty(database)) {  // Another process may have been quicker.
            database.script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", application_id,
                                        store_format, tables));
        }
        transaction.commit();
    }
    if (database.integer("PRAGMA application_id") != application_id) {
        throw InputError(place, "this is not a gradwire store. It was left as it is.");
    }
    if (const std::int64_t format = database.integer("PRAGMA user_version"); format > store_format) {
        throw InputError(place,
                         fmt::format("the store has format {}, but this program knows formats up to {}. Use a newer "
                                     "gradwire.",
                                     format, store_format));
    }
    database.script("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL");
    if (create) {
        // With a write-ahead log, readers never block a run, and a commit needs no flush to survive a killed process.
        database.enter_wal_mode();
    }
    for (const auto& [name, script] : {std::pair("client", client_tables), std::pair("shard", shard_tables),
                                       std::pair("annotation", annotation_tables), std::pair("replay", replay_tables),
                                       std::pair("kept_state", kept_state_table)}) {
        if (create && lacks_table(database, name)) {
            Transaction transaction(database);
            if (lacks_table(database, name)) {
                database.script(std::string(script));
            }
            transaction.commit();
        }
    }
}

}  // namespace gradwire
