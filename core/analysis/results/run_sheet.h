#pragma once

#include <set>

#include "core/base/support/text_table.h"
#include "core/runs/choice/selection.h"

namespace gradwire {

/// One row per run: its name, its results, and only those settings in which the runs differ.
struct RunSheet {
    RunSheet() = default;
    RunSheet(const Store& store, std::vector<RunRecord> all);

    std::vector<RunRecord> runs;
    std::vector<std::size_t> pens;  ///< Per run.
    std::set<std::string> metrics;  ///< That any run has.
    TextTable table;
    std::vector<std::vector<double>> numbers;  ///< Per cell, what it sorts by; NaN for text.
};

/// The settings that all runs have alike.
TextTable common_settings(const std::vector<RunRecord>& runs);

}  // namespace gradwire
