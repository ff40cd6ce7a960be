#pragma once

#include "core/models/tasks/task.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire {

struct ReplayFiles {
    Path gradients;  ///< [rounds, workers, n] or [rounds, workers, rows, columns]; with touches, [touches, length].
    Path initial;    ///< Empty to start at zero.
    Path out;
    Path touches;  ///< [touches, 3] of round, worker and row; empty for a dense recording.
};

struct ReplayResult {
    std::string label;
    std::uint64_t seed = 0;
    Path folder;
    std::vector<std::string> notes;
    Metrics metrics;  ///< After the last round.
    double seconds = 0;
    std::size_t workers = 0;
    std::vector<double> recovery_errors;  ///< Per round.
};

/// Sends recorded gradients through each of an experiment's runs, and writes parameters.npy, summary.json and, for a
/// dense recording, aggregate.npy. Several runs each get a numbered folder. A run that is stopped writes nothing.
void replay(const Experiment& experiment, const ReplayFiles& files, Backend& backend, const StopFlag& stop,
            FunctionRef<void(const ReplayResult&)> report);

}  // namespace gradwire
