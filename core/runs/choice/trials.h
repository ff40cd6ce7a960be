#pragma once

#include "core/runs/store/store.h"

namespace gradwire {

/// Marks the runs of every setting that has won a contest of [select].
inline constexpr const char* winner_tag = "selected";

/// Begins the name of a contest that was worked out from the tags, which are all that format 1 kept.
inline constexpr const char* inferred_selection = "tagged ";

/// All of a store's runs, with the contests of format 1 too.
std::vector<RunRecord> runs_with_contests(const Store& store);

bool has_won(const RunRecord& run);

/// Those of the `trials` that have won nowhere, and have lost to one of the `runs`.
std::vector<RunRecord> beaten_by(const std::vector<RunRecord>& runs, std::vector<RunRecord> trials);

/// Runs to compare, apart from the trials that they have beaten.
struct SiftedRuns {
    std::vector<RunRecord> runs;
    std::vector<RunRecord> beaten;

    static SiftedRuns of(std::vector<RunRecord> all);

    /// By id.
    [[nodiscard]] std::vector<RunRecord> with_trials() const;
};

/// Says what was tuned, if some of the runs stand here for trials that do not. Otherwise empty.
std::string tuning_note(const std::vector<RunRecord>& runs);

}  // namespace gradwire
