#include "core/store/schema.h"
#include "core/store/store.h"
#include "core/support/text.h"

namespace gradwire {

void Store::read_candidacies(std::span<RunRecord> runs) const {
    Statement row(database_, "SELECT selection, tuned, won FROM candidacy WHERE run = ?");
    for (RunRecord& run : runs) {
        for (row.with(run.id); row.next();) {
            run.candidacies.push_back({row.text(0), Annotation::tags_in(row.text(1)), row.integer(2) != 0});
        }
    }
}

void Store::write_candidacy(RunId id, const Candidacy& candidacy) {
    database_.execute("INSERT OR IGNORE INTO candidacy SELECT id, ?, ?, ? FROM run WHERE id = ?", candidacy.selection,
                      join(candidacy.tuned, ", "), std::int64_t{candidacy.won ? 1 : 0}, id);
}

void Store::save_selection(const std::string& selection, const std::vector<std::string>& tuned,
                           const std::vector<RunId>& winners, const std::vector<RunId>& losers) {
    open_schema(database_, true);
    Transaction transaction(database_);
    database_.execute("DELETE FROM candidacy WHERE selection = ?", selection);
    std::ranges::for_each(winners, [&](RunId id) { write_candidacy(id, {selection, tuned, true}); });
    std::ranges::for_each(losers, [&](RunId id) { write_candidacy(id, {selection, tuned, false}); });
    transaction.commit();
}

}  // namespace gradwire
