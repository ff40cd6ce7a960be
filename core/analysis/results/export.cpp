#include "core/analysis/results/report.h"

#include <fmt/core.h>

#include "core/base/support/text_table.h"
#include "core/data/formats/array_file.h"
#include "core/runs/choice/selection.h"
#include "core/runs/experiment/experiment.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

/// SQLite is asked, because closing a descriptor of our own would drop this process's locks on the file.
bool is_database(const Path& file) {
    try {
        return Database(file, false).integer("PRAGMA schema_version") != 0;
    } catch (const InputError&) {
        return false;
    }
}

}  // namespace

void check_export_target(const Path& file) {
    if (std::error_code ignored; file == "-" || file == "/dev/stdout" || !is_regular_file(file, ignored)) {
        return;
    }
    if (names_an_experiment(file)) {
        throw InputError(Place{file.string()}, "the result would replace this experiment. Give a new name.");
    }
    if (is_database(file)) {
        throw InputError(Place{file.string()},
                         "the result would replace this store. Give a new name; the store to read goes after --db.");
    }
}

void check_export_target(const Path& file, const Store& store) {
    check_export_target(file);
    std::error_code ignored;
    if (!is_regular_file(file, ignored)) {
        return;
    }
    for (const RunRecord& run : store.runs()) {
        for (const auto& [key, value] : run.settings.values()) {
            if (is_data_path(key) && equivalent(file, value.text(), ignored)) {
                throw InputError(Place{file.string()},
                                 fmt::format("the result would replace this data of run {}. Give a new name.", run.id));
            }
        }
    }
}

void export_metrics(const Store& store, const std::vector<RunRecord>& runs, const Path& file) {
    OutputFile out(file);
    out.write("run,experiment,variant,seed,round,name,value,label\n");
    const std::map<RunId, std::string> labels = run_labels(runs);
    for (const RunRecord& run : runs) {
        const std::string start =
            fmt::format("{},{},{},{}", run.id, csv_text(run.experiment), csv_text(run.variant), run.seed);
        const std::string label = csv_text(labels.at(run.id));
        store.for_each_metric(run.id, [&](std::size_t round, const std::string& name, double value) {
            out.write(fmt::format("{},{},{},{},{}\n", start, round, csv_text(name), value, label));
        });
    }
    out.commit();
}

void export_clients(const Store& store, const std::vector<RunRecord>& runs, const Path& file) {
    std::string rows;
    const std::map<RunId, std::string> labels = run_labels(runs);
    for (const RunRecord& run : runs) {
        for (const ClientReport& client : store.clients(run.id)) {
            rows += fmt::format("{},{},{},{},{},{},{},{}\n", run.id, csv_text(labels.at(run.id)), run.seed,
                                csv_text(client.name), client.examples, client.correct, client.test_examples,
                                client.test_correct);
        }
    }
    if (rows.empty()) {
        throw InputError(
            Place{store.path().string()},
            "none of these runs has results per client. A federated run that classifies stores them when it finishes.");
    }
    write_file(file, "run,label,seed,client,examples,correct,test_examples,test_correct\n" + rows);
}

bool export_weights(const Store& store, const RunRecord& run, const Path& file, const std::string& description) {
    const std::vector<NamedArray> weights = store.weights(run.id);
    if (run.settings.is("embedding.store", "nothing")) {
        throw InputError(Place{store.path().string()},
                         fmt::format(R"(run {} kept no weights: its embedding.store is "nothing".)", run.id));
    }
    if (weights.empty()) {
        throw InputError(Place{store.path().string()},
                         fmt::format("run {} is {} and has no weights yet. They are stored when it ends or is stopped.",
                                     run.id, status_name(run.status)));
    }
    return write_safetensors(file, weights, description);
}

}  // namespace gradwire
