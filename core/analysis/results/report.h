#pragma once

#include <variant>

#include "core/analysis/results/figure_data.h"
#include "core/base/support/text_table.h"
#include "core/runs/choice/trials.h"
#include "core/runs/store/store.h"

namespace gradwire {

/// What a web page holds, ready to be drawn.
struct Report {
    struct Heading {
        int level;
        std::string text;
    };
    struct Markdown {
        std::string text;
    };
    /// Plain text.
    struct Lead {
        std::string text;
    };

    std::string title;
    std::vector<std::variant<Heading, Markdown, Lead, TextTable, FigureData>> parts;
};

/// Per experiment: the comparison, the figures that suit its runs, the runs, and what their settings have in common.
Report read_report(const Store& store, const SiftedRuns& sifted, std::optional<double> target = {});

// export.cpp
/// Refuses a file that is a store or an experiment: a slip among the flags must not destroy one.
void check_export_target(const Path& file);
/// Also refuses a data file of any run in the store.
void check_export_target(const Path& file, const Store& store);

/// Every stored value of the runs, one per line: run, experiment, variant, seed, round, name, value.
void export_metrics(const Store& store, const std::vector<RunRecord>& runs, const Path& file);
void export_clients(const Store& store, const std::vector<RunRecord>& runs, const Path& file);

/// `description` is the run's, as JSON. Returns false if that had no room in the file.
bool export_weights(const Store& store, const RunRecord& run, const Path& file, const std::string& description);

}  // namespace gradwire
