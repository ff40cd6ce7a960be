#include "core/runs/store/schema.h"

#include <fmt/core.h>

#include "core/runs/store/format_1.h"
#include "core/runs/store/lease.h"
#include "core/runs/store/run_record.h"
#include "core/runs/store/tensor_table.h"

namespace gradwire {
namespace {

constexpr std::int64_t application_id = 0x67726477;  // "grdw"

constexpr std::string_view tables = R"(
CREATE TABLE run (
    id INTEGER PRIMARY KEY,            -- negative for the unfinished rerun of a run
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
    owner TEXT NOT NULL DEFAULT '',    -- the lease of the process that is running it
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    device TEXT NOT NULL DEFAULT '',
    inputs TEXT,                       -- a digest of the data; format 1 did not keep it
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
CREATE TABLE digest (                  -- apart from the tensors, so that a lost one shows too
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, role, name)
) WITHOUT ROWID;
CREATE TABLE lease (
    owner TEXT PRIMARY KEY,
    expires REAL NOT NULL              -- a Julian day
) WITHOUT ROWID;
CREATE VIEW runs AS
    SELECT id, experiment, variant, seed,
           CASE WHEN status = 'running' AND owner NOT IN (SELECT owner FROM lease WHERE julianday('now') < expires)
                THEN 'interrupted' ELSE status END AS status,
           backend, config FROM run WHERE id > 0;
CREATE VIEW metrics AS SELECT run, round, name, value FROM metric WHERE run > 0;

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
CREATE TABLE client_update (
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    updates INTEGER NOT NULL,
    staleness INTEGER NOT NULL,        -- summed over them
    PRIMARY KEY (run, number)
) WITHOUT ROWID;
CREATE VIEW client_updates AS
    SELECT run, name AS client, updates, 1.0 * updates / sum(updates) OVER (PARTITION BY run) AS share,
           1.0 * staleness / updates AS staleness FROM client_update WHERE run > 0;
CREATE VIEW clients AS
    SELECT run, name AS client, examples, 1.0 * correct / examples AS accuracy,
           test_examples, 1.0 * test_correct / test_examples AS test_accuracy FROM client;
CREATE VIEW client_labels AS
    SELECT run, name AS client, label, l.examples FROM client JOIN client_label l USING (run, number);

CREATE TABLE shard (
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    size INTEGER NOT NULL,
    received INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    PRIMARY KEY (run, name, number)
) WITHOUT ROWID;
CREATE VIEW shards AS SELECT run, name AS table_name, number AS shard, size, received, updated FROM shard;

CREATE TABLE annotation (
    run INTEGER PRIMARY KEY REFERENCES run ON DELETE CASCADE,
    title TEXT NOT NULL,
    tags TEXT NOT NULL,
    note TEXT NOT NULL
);
CREATE TABLE deleted_run (id INTEGER PRIMARY KEY, experiment TEXT NOT NULL, identity TEXT NOT NULL);
CREATE VIEW annotations AS SELECT run, title, tags, note FROM annotation;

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
CREATE VIEW replays AS SELECT id, recording, experiment, variant, seed, steps, workers, device, config FROM replay;
CREATE VIEW replay_tensors AS
    SELECT replay, name AS tensor, shape, bytes, reply_bytes, iif(missing = 0, 0.0, missing / exact) AS recovery_error,
           iif(missing_sum = 0, 0.0, missing_sum / exact_sum) AS accumulated_error, encode_seconds, decode_seconds
    FROM replay_tensor;

CREATE TABLE kept_state (              -- the checkpoints of finished runs
    run INTEGER PRIMARY KEY REFERENCES checkpoint ON DELETE CASCADE,
    lineage TEXT NOT NULL,             -- like the identity, without the run's length
    bytes INTEGER NOT NULL,
    pinned INTEGER NOT NULL
);
CREATE INDEX kept_state_by_lineage ON kept_state (lineage);

CREATE TABLE candidacy (
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    selection TEXT NOT NULL,
    tuned TEXT NOT NULL,
    won INTEGER NOT NULL,
    PRIMARY KEY (run, selection)
) WITHOUT ROWID;
CREATE INDEX candidacy_by_selection ON candidacy (selection);
CREATE TABLE description (run INTEGER PRIMARY KEY REFERENCES run ON DELETE CASCADE, json TEXT NOT NULL);
CREATE VIEW devices AS SELECT id AS run, device FROM run WHERE id > 0;
)";

bool is_empty(const Database& database) { return database.integer("SELECT count(*) FROM sqlite_schema") == 0; }

std::int64_t format_of(const Database& database) { return database.integer("PRAGMA user_version"); }

/// The schema's statements that make what the file lacks, each from its kind on: "TABLE run (…)".
std::vector<std::string> missing_definitions(const Database& database) {
    constexpr std::string_view start = "\nCREATE ";
    std::vector<std::string> definitions;
    for (std::size_t at = tables.find(start); at != std::string_view::npos;) {
        const std::size_t next = tables.find(start, at + 1);
        const std::string_view definition = tables.substr(0, next).substr(at + start.size());
        const std::string_view from_name = definition.substr(definition.find(' ') + 1);
        if (lacks_table(database, from_name.substr(0, from_name.find(' ')))) {
            definitions.emplace_back(definition);
        }
        at = next;
    }
    return definitions;
}

/// Temporary tables hide the file's own, and are this connection's alone.
void show_as_migrated(const Database& database) {
    for (const std::string& definition : missing_definitions(database)) {
        if (definition.starts_with("TABLE")) {
            database.script("CREATE TEMP " + definition);
        }
    }
    if (format_of(database) == 1) {
        database.script("CREATE TEMP VIEW run AS SELECT *, '' AS device, NULL AS inputs FROM main.run");
    }
}

void show_as_it_is(const Database& database) {
    std::string drops;
    for (Statement row = database.query("SELECT type, name FROM temp.sqlite_schema WHERE type IN ('table', 'view')");
         row.next();) {
        drops += fmt::format("DROP {} temp.{};", row.text(0), row.text(1));
    }
    if (!drops.empty()) {  // Their keys refer to a view.
        database.script("PRAGMA foreign_keys = OFF;" + drops + "PRAGMA foreign_keys = ON");
    }
}

void migrate_format_1(const Database& database) {
    const Place place{database.path().string()};
    std::vector<RunRecord> runs;
    for (Statement row = database.query("SELECT id, experiment, variant, seed, config, status, owner FROM run");
         row.next();) {
        if (row.text(5) == "running" && is_alive(row.text(6))) {
            throw InputError(place, fmt::format("an older gradwire is doing its run {}, so the store cannot move to "
                                                "format {} yet. Let that end, or use another store.",
                                                row.integer(0), store_format));
        }
        const Settings settings = format_1::completed(RunRecord::settings_of(parse_json(row.text(4), place)));
        runs.push_back({row.integer(0), row.text(1), row.text(2), row.size(3), "", settings});
    }
    database.script("ALTER TABLE run ADD device TEXT NOT NULL DEFAULT ''; ALTER TABLE run ADD inputs TEXT");
    for (const RunRecord& run : runs) {
        database.execute("UPDATE run SET config = ? WHERE id = ?", to_json(run.config(), false), run.id);
    }
    database.script("DROP VIEW runs; DROP VIEW metrics");  // They are made anew.
}

void add_digests(const Database& database) {
    for (Statement row = database.query("SELECT DISTINCT run, role FROM tensor"); row.next();) {
        const std::string role = row.text(1);
        TensorTable(database, row.integer(0), role).add_digests();
    }
}

void show_in_todays_format(const Database& database) {
    // While this statement lives, the connection is not opened anew.
    Statement shown(database, "SELECT count(*) FROM temp.sqlite_schema");
    const bool is_shown = shown.next() && shown.integer(0) != 0;
    shown.with();
    if (!is_shown && format_of(database) < store_format) {
        show_as_migrated(database);
    }
}

/// All or nothing.
void bring_up_to_date(const Database& database) {
    Transaction transaction(database);
    const bool is_old = format_of(database) == 1;  // Another process may have been quicker.
    if (is_old) {
        migrate_format_1(database);
    }
    for (const std::string& definition : missing_definitions(database)) {
        database.script("CREATE " + definition);
    }
    if (is_old) {
        add_digests(database);
    }
    database.script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, store_format));
    transaction.commit();
}

}  // namespace

bool lacks_table(const Database& database, std::string_view name) {
    return !database.query("SELECT 1 FROM main.sqlite_schema WHERE name = ?", name).next();
}

void follow_migration(const Database& database) {
    if (format_of(database) == store_format) {
        show_as_it_is(database);
    }
}

void open_schema(const Database& database, bool create) {
    const Place place{database.path().string()};
    // SQLite takes a file of one byte for an empty one.
    if (std::error_code ignored; create && is_empty(database) && file_size(database.path(), ignored) != 1) {
        bring_up_to_date(database);
    }
    if (database.integer("PRAGMA application_id") != application_id) {
        throw InputError(place, "this is not a gradwire store. It was left as it is.");
    }
    if (const std::int64_t format = format_of(database); format > store_format) {
        throw InputError(place,
                         fmt::format("the store has format {}, but this program knows formats up to {}. Use a newer "
                                     "gradwire.",
                                     format, store_format));
    }
    database.check_length();
    if (create) {
        database.prepare_for_writing();
    }
    show_as_it_is(database);
    try {
        if (create && format_of(database) < store_format) {
            bring_up_to_date(database);
        }
    } catch (const std::exception&) {  // The caller may go on reading.
        show_in_todays_format(database);
        throw;
    }
    database.after_reopening(show_in_todays_format);
    show_in_todays_format(database);
}

}  // namespace gradwire
