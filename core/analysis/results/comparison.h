#pragma once

#include <optional>

#include "core/base/support/text_table.h"
#include "core/runs/choice/quality.h"
#include "core/runs/choice/selection.h"

namespace gradwire {

struct ComparisonOptions {
    /// Of the runs' headline metric; by default just short of the best. An accuracy or MRR above 1 is in percent.
    std::optional<double> target;
    std::vector<std::string> extra_metrics;
    bool is_percent = false;  ///< The target was written with that sign.
};

/// Groups of runs side by side: where each ended, what it sent, and how soon it reached a target.
class Comparison {
public:
    struct Row {
        std::string label;
        std::string experiment;
        Settings settings;
        std::map<Status, std::size_t> runs;
        std::map<std::string, Spread> metrics;  ///< At the last round.
        Spread seconds_to_target;               ///< Modelled; over the seeds that got there.

        [[nodiscard]] std::size_t count(Status status) const { return runs.contains(status) ? runs.at(status) : 0; }
        [[nodiscard]] std::size_t seeds() const;
        /// A metric as the table shows it.
        [[nodiscard]] std::string cell(const std::string& metric) const;
        /// Every seed that came to its end got there.
        [[nodiscard]] bool reaches_target() const {
            return seconds_to_target.seeds != 0 &&
                   seconds_to_target.seeds == count(Status::finished) + count(Status::diverged);
        }
    };

    Comparison(const Store& store, const std::vector<RunRecord>& runs, const ComparisonOptions& options = {});

    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
    /// Rounded for reading, with the assumptions and the winners as notes.
    [[nodiscard]] TextTable table() const;
    /// Which rows win, as sentences. Only rows with the same task and cluster compete.
    [[nodiscard]] std::vector<std::string> verdicts() const;
    /// Unrounded, with means and deviations in columns of their own.
    [[nodiscard]] std::string csv() const;

private:
    [[nodiscard]] std::string target_name(double target) const;
    void time_to_target(const Store& store, const std::vector<RunGroup>& groups, const ComparisonOptions& options);

    std::vector<Row> rows_;
    std::vector<std::string> columns_;
    std::vector<std::string> assumptions_;
    std::optional<double> target_;
    std::string target_metric_;
};

}  // namespace gradwire
