#pragma once

#include "core/data/formats/npy.h"
#include "core/round/round.h"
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

/// Recorded gradients, and the rounds that they go through.
class Recording {
public:
    virtual ~Recording() = default;

    /// Builds a run on that memory without starting it, which refuses settings that do not suit the recording.
    virtual void check(const Settings& settings, RunMemory& memory) const = 0;
    /// Writes the arrays into the result's folder, and fills in the rest of the result. False if it was stopped.
    virtual bool run(const Settings& settings, RunMemory& memory, const StopFlag& stop, ReplayResult& result) const = 0;
};

std::unique_ptr<Recording> open_dense_recording(const ReplayFiles& files);
std::unique_ptr<Recording> open_sparse_recording(const ReplayFiles& files);

/// Runs the rounds, each between `load` and `keep`, and puts their figures into the result. False if it was stopped.
bool play(Round& rounds, std::size_t count, const StopFlag& stop, ReplayResult& result,
          FunctionRef<void(std::size_t)> load, FunctionRef<void()> keep);

/// Refuses a value that is not finite. `where` begins that message.
void read_finite(const NpyReader& file, std::size_t first, std::span<float> into, const std::string& where);

}  // namespace gradwire
