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
    /// In place of the usual ones: metrics, settings, "seeds", "compression_ratio" and "time_to_target".
    std::vector<std::string> columns;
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
    /// The same with one unit for each column, which stands in its head.
    [[nodiscard]] TextTable paper_table() const;
    /// CSV is unrounded, and LaTeX is for a paper. `notes` come before the table's own.
    [[nodiscard]] std::string render(TableFormat format, const std::vector<std::string>& notes = {}) const;
    [[nodiscard]] std::optional<double> target() const { return target_; }
    /// Which rows win, as sentences. Only rows with the same task and cluster compete.
    [[nodiscard]] std::vector<std::string> verdicts() const;
    /// Unrounded, with means and deviations in columns of their own.
    [[nodiscard]] std::string csv() const;

private:
    [[nodiscard]] std::string target_name(double target) const;
    [[nodiscard]] TextTable make_table(bool for_paper) const;
    /// Appends a cell to each of the table's rows, and returns the head.
    TextTable::Column add_column(const std::string& name, bool for_paper, TextTable& table) const;
    void add_ratios();
    void time_to_target(const Store& store, const std::vector<RunGroup>& groups, const ComparisonOptions& options);

    std::vector<Row> rows_;
    std::vector<std::string> columns_;
    bool has_chosen_columns_ = false;
    std::vector<std::string> assumptions_;
    std::optional<double> target_;
    std::string target_metric_;
};

/// The target that a comparison of these runs takes if it is given none; empty before any has finished.
std::optional<double> usual_target(const Store& store, const std::vector<RunGroup>& groups);

// comparison_text.cpp
/// Reads "0.85", "85%" or "1.9" as a value of that metric. An accuracy or MRR above 1 is in percent. Empty for an empty
/// text. Throws an InputError.
std::optional<double> read_target(const std::string& text, const std::string& metric);
/// The same for the headline metric of these runs.
std::optional<double> target_among(const std::vector<RunRecord>& runs, const std::string& text);

/// Of a stored or derived metric, or of "compression_ratio".
const MetricInfo& column_info(const std::string& name);

/// The name as a comparison knows it. Throws an InputError that suggests the nearest.
std::string checked_column(const std::string& typed);

}  // namespace gradwire
