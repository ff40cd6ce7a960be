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

bool is_empty(const Database& database) { return database.integer("SELECT count(*) FROM sqlite_schema") == 0; }

}  // namespace

void open_schema(const Database& database, bool create) {
    const Place place{database.path().string()};
    if (create && is_empty(database)) {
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
}

}  // namespace gradwire
