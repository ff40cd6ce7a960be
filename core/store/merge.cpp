#include <fmt/core.h>

#include "core/store/format_1.h"
#include "core/store/run_copy.h"
#include "core/store/schema.h"
#include "core/store/store.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

class Attachment {
public:
    Attachment(const Database& database, const Path& other) : database_(database) { database.attach(other, "other"); }
    Attachment(const Attachment&) = delete;
    Attachment& operator=(const Attachment&) = delete;
    ~Attachment() {
        try {
            database_.script("DETACH other");
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): closing the store detaches it too.
        }
    }

private:
    const Database& database_;
};

/// The round from which a run would go on; beyond all rounds if it is complete, and −1 if it is gone.
std::int64_t progress_of(const Database& database, const std::string& schema, RunId id) {
    Statement row =
        database.query(fmt::format("SELECT iif(status IN ('finished', 'diverged'), 1 << 62, ifnull(round, 0)) "
                                   "FROM {0}.run LEFT JOIN {0}.checkpoint ON checkpoint.run = id WHERE id = ?",
                                   schema),
                       id);
    return row.next() ? row.integer(0) : -1;
}

bool has_other_weights(const RunCopy& copy) {
    return copy.database
        .query(
            "SELECT 1 FROM main.tensor mine JOIN other.tensor theirs USING (role, name) "
            "JOIN main.chunk a ON a.tensor = mine.id JOIN other.chunk b ON b.tensor = theirs.id "
            "AND b.first_byte = a.first_byte WHERE role = 'weights' AND mine.run = ? AND theirs.run = ? "
            "AND a.data != b.data",
            copy.to, copy.from)
        .next();
}

void take_over(const RunCopy& copy, const std::string& device) {
    const Database& database = copy.database;
    for (const char* table : {"metric", "checkpoint", "tensor", "client", "shard", "description"}) {
        database.execute(fmt::format("DELETE FROM main.{} WHERE run = ?", table), copy.to);
    }
    database.execute(
        "UPDATE main.run SET device = ?, (status, backend, version, message, owner) = (SELECT iif(status = 'running', "
        "'interrupted', status), backend, version, message, '' FROM other.run WHERE id = ?) WHERE id = ?",
        device, copy.from, copy.to);
    for (const char* table : {"metric", "checkpoint", "kept_state", "client", "client_label", "shard", "description"}) {
        copy.rows(table);
    }
    copy.tensors("weights");
    copy.tensors("checkpoint");
}

Annotation joined(Annotation mine, const Annotation& theirs) {
    const auto add_to_note = [&](const std::string& text) {
        if (mine.note.find(text) == std::string::npos) {
            mine.note += (mine.note.empty() ? "" : "\n") + text;
        }
    };
    add_to_note(theirs.note);
    if (mine.title.empty()) {
        mine.title = theirs.title;
    } else if (!theirs.title.empty() && theirs.title != mine.title) {
        add_to_note("Also named: " + theirs.title);
    }
    mine.tags = Annotation::tags_in(join(mine.tags, ",") + ',' + join(theirs.tags, ","));
    return mine;
}

/// Those whose inputs are known, by their experiment and what format 1 calls them.
std::map<std::pair<std::string, std::string>, RunRecord> by_former_identity(const std::vector<RunRecord>& runs) {
    std::map<std::pair<std::string, std::string>, RunRecord> known;
    for (const RunRecord& run : runs) {
        if (run.inputs) {
            known.try_emplace({run.experiment, format_1::identity_of(run.settings, *run.inputs)}, run);
        }
    }
    return known;
}

std::size_t copy_replays(const Database& database) {
    Transaction transaction(database);
    const std::int64_t last_id = database.integer("SELECT max(id) FROM main.replay");
    database.execute(fmt::format("INSERT OR IGNORE INTO main.replay SELECT NULL, {} FROM other.replay ORDER BY id",
                                 columns_after_first(database, "replay")));
    const auto added = static_cast<std::size_t>(database.integer("SELECT changes()"));
    database.execute(
        fmt::format("INSERT INTO main.replay_tensor SELECT mine.id, {} FROM main.replay mine "
                    "JOIN other.replay theirs USING (identity) JOIN other.replay_tensor t ON t.replay = theirs.id "
                    "WHERE mine.id > ?",
                    columns_after_first(database, "replay_tensor")),
        last_id);
    transaction.commit();
    return added;
}

}  // namespace

Store::Merged Store::merge(const Path& other) {
    const Store source(other);
    open_schema(database_, true);
    const Attachment attachment(database_, other);
    Merged merged;
    const auto known = by_former_identity(runs());
    for (RunRecord theirs : source.runs()) {
        Transaction transaction(database_);
        if (theirs.inputs) {
            identify(format_1::identity_of(theirs.settings, *theirs.inputs), theirs);
        } else if (const auto twin = known.find({theirs.experiment, theirs.identity}); twin != known.end()) {
            theirs.identity = twin->second.identity;
            theirs.inputs = twin->second.inputs;
        }
        const bool is_new = add_run(theirs);
        const RunRecord mine = run(id_of(theirs));
        const RunCopy copy{database_, "other", theirs.id, mine.id};
        if (is_new || (mine.status != Status::running &&
                       progress_of(database_, "other", theirs.id) > progress_of(database_, "main", mine.id))) {
            take_over(copy, theirs.device);
            ++(is_new ? merged.added : merged.advanced);
        } else {
            ++merged.known;
            merged.differing += mine.is_complete() && theirs.is_complete() && has_other_weights(copy) ? 1 : 0;
        }
        if (const Annotation& written = theirs.annotation;
            !written.title.empty() || !written.tags.empty() || !written.note.empty()) {
            write_annotation(mine.id, joined(mine.annotation, written));
        }
        std::ranges::for_each(theirs.candidacies, [&](const Candidacy& one) { write_candidacy(mine.id, one); });
        displace_states();
        transaction.commit();
    }
    merged.replays = lacks_table(source.database_, "replay") ? 0 : copy_replays(database_);
    return merged;
}

}  // namespace gradwire
