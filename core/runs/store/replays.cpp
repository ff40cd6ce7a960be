#include "core/base/support/text.h"
#include "core/runs/store/schema.h"
#include "core/runs/store/store.h"

namespace gradwire {

TensorTrial Trial::total() const {
    TensorTrial sum;
    for (const TensorTrial& one : tensors) {
        sum.bytes += one.bytes;
        sum.reply_bytes += one.reply_bytes;
        sum.encode_seconds += one.encode_seconds;
        sum.decode_seconds += one.decode_seconds;
        sum.add_seconds += one.add_seconds;
        sum.step_errors += one.step_errors;
        sum.accumulated += one.accumulated;
    }
    return sum;
}

std::vector<TensorTrial> Store::replayed(const std::string& identity) const {
    Statement rows = database_.query(
        "SELECT name, bytes, reply_bytes, encode_seconds, decode_seconds, add_seconds, missing * missing, "
        "exact * exact, missing_sum * missing_sum, exact_sum * exact_sum FROM replay JOIN replay_tensor ON replay = id "
        "WHERE identity = ? ORDER BY number",
        identity);
    return rows.all([](const Statement& row) {
        return TensorTrial{.tensor = {row.text(0)},
                           .bytes = row.real(1),
                           .reply_bytes = row.real(2),
                           .encode_seconds = row.real(3),
                           .decode_seconds = row.real(4),
                           .add_seconds = row.real(5),
                           .step_errors = {row.real(6), row.real(7)},
                           .accumulated = {row.real(8), row.real(9)}};
    });
}

void Store::save_replay(const Trial& trial) {
    open_schema(database_, true);
    Transaction transaction(database_);
    database_.execute("DELETE FROM replay WHERE identity = ?", trial.identity);
    database_.execute("INSERT INTO replay VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", trial.identity, trial.recording,
                      trial.experiment, trial.label, trial.seed, trial.steps, trial.workers, trial.device,
                      to_json(trial.settings.nested(), false));
    const std::int64_t id = database_.integer("SELECT last_insert_rowid()");
    // SQLite has no NaN.
    const auto norm = [](double squares) { return std::isnan(squares) ? HUGE_VAL : std::sqrt(squares); };
    Statement add(database_, "INSERT INTO replay_tensor VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    for (std::size_t number = 0; const TensorTrial& one : trial.tensors) {
        add.with(id, number++, one.tensor.name, shape_text(one.tensor.shape), one.bytes, one.reply_bytes,
                 one.encode_seconds, one.decode_seconds, one.add_seconds, norm(one.step_errors.missing),
                 norm(one.step_errors.exact), norm(one.accumulated.missing), norm(one.accumulated.exact))
            .next();
    }
    transaction.commit();
}

}  // namespace gradwire
