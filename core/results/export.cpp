#include "core/results/export.h"

#include <fmt/core.h>

#include "core/formats/safetensors.h"
#include "core/results/text_table.h"

namespace gradwire {

void export_metrics(const Store& store, const std::vector<RunRecord>& runs, const Path& file) {
    OutputFile out(file);
    out.write("run,experiment,variant,seed,round,name,value\n");
    for (const RunRecord& run : runs) {
        const std::string start =
            fmt::format("{},{},{},{}", run.id, csv_text(run.experiment), csv_text(run.variant), run.seed);
        store.for_each_metric(run.id, [&](std::size_t round, const std::string& name, double value) {
            out.write(fmt::format("{},{},{},{}\n", start, round, csv_text(name), value));
        });
    }
    out.commit();
}

void export_weights(const Store& store, const RunRecord& run, const Path& file) {
    const std::vector<NamedArray> weights = store.weights(run.id);
    if (weights.empty()) {
        throw InputError(Place{store.path().string()},
                         fmt::format("run {} is {} and has no weights yet. They are stored when it ends or is stopped.",
                                     run.id, status_name(run.status)));
    }
    write_safetensors(file, weights);
}

}  // namespace gradwire
