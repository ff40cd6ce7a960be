#include "core/analysis/advice/trial_tables.h"

#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/models/metrics.h"

namespace gradwire {

TextTable trial_table(const std::vector<Trial>& trials) {
    TextTable table{{{"variant"},
                     {"seed", true},
                     {"bytes", true},
                     {"reply", true},
                     {"recovery error", true},
                     {"accumulated error", true},
                     {"measured encode", true},
                     {"measured decode", true}}};
    for (const Trial& trial : trials) {
        const TensorTrial all = trial.total();
        table.rows.push_back({trial.label, std::to_string(trial.seed), bytes_text(all.bytes),
                              bytes_text(all.reply_bytes), metric_text(all.step_errors.relative(), Unit::plain),
                              metric_text(all.accumulated.relative(), Unit::plain), seconds_text(all.encode_seconds),
                              seconds_text(all.decode_seconds)});
    }
    const Trial& first = trials.front();
    table.notes.push_back(fmt::format(
        "Errors are over {} of {}, and do not prove final accuracy. Bytes and times are one worker's in one step ({}).",
        counted(first.steps, "step"), counted(first.workers, "worker"), first.device));
    return table;
}

std::string tensor_csv(const std::vector<Trial>& trials) {
    std::string out =
        "variant,seed,tensor,shape,bytes,reply_bytes,recovery_error,accumulated_error,encode_seconds,decode_seconds\n";
    for (const Trial& trial : trials) {
        for (const TensorTrial& one : trial.tensors) {
            out += fmt::format("{},{},{},{},{},{},{},{},{},{}\n", csv_text(trial.label), trial.seed,
                               csv_text(one.tensor.name), csv_text(shape_text(one.tensor.shape)), one.bytes,
                               one.reply_bytes, one.step_errors.relative(), one.accumulated.relative(),
                               one.encode_seconds, one.decode_seconds);
        }
    }
    return out;
}

}  // namespace gradwire
