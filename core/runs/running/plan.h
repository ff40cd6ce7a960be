#pragma once

#include "core/backend/run_memory.h"
#include "core/data/inputs.h"
#include "core/runs/experiment/experiment.h"
#include "core/runs/store/run_record.h"

namespace gradwire {

struct PlannedRun {
    RunRecord record;  ///< Without an id.
    std::string label;
    std::size_t parameters = 0;
    std::size_t memory_bytes = 0;
    std::size_t workers = 0;
    std::vector<std::string> swept;
    std::string tuned_by;         ///< With [select]: the metric that picks the winners.
    bool only_if_winner = false;  ///< Its seed is not among those on which every setting is tried.
    std::string lineage;          ///< Like its identity, but shared by runs that differ only in their length.
    std::string inputs;           ///< A digest of the data and the initial weights.
};

/// An experiment's runs, checked against their data and the backend's memory. No work has been done yet.
struct Plan {
    /// Seed by seed, so that a first comparison is complete early.
    std::vector<PlannedRun> runs;
    std::vector<std::string> variants;  ///< All that the file names.
    bool overridden = false;            ///< By --set.
    std::vector<std::string> notes;     ///< Settings that turned out to have no effect.
    Inputs inputs;
    std::optional<Tuning> tuning;
};

enum class Aim : std::uint8_t {
    run,
    check,     ///< What only this backend lacks is a note, so that a file can be checked away from its GPU.
    identify,  ///< The backend does not matter.
};

/// `inputs` may hold files that an earlier plan has read.
Plan make_plan(const Experiment& experiment, Backend& backend, Aim aim = Aim::run, Inputs inputs = {});

/// The runs that an experiment stands for, whether or not this machine could do them.
std::vector<PlannedRun> identify_runs(const Experiment& experiment);

/// Refuses a job that needs more than the backend has.
void require_memory(std::size_t bytes, const Backend& backend, const Place& place, std::string_view qualifier = "");
/// The same for each site at which a run has memory.
void require_memory(const RunMemory& memory, const Place& place, std::string_view qualifier = "");

/// For a job of `bytes` that should have fitted, as when another program has taken memory since.
std::string out_of_memory_text(std::size_t bytes, const OutOfMemory& failure, const Backend& backend);

// least_memory.cpp
/// Refuses a setup that would not fit into memory even with the least data that it could be given. It reads no file.
void require_least_memory(const Setup& setup, Backend& backend);

}  // namespace gradwire
