#pragma once

#include "core/advice/step_model.h"
#include "core/results/figure_data.h"
#include "core/results/text_table.h"

namespace gradwire {

/// The candidates on one cluster, ranked by their modelled step times. The evidence must outlive it.
class Advice {
public:
    /// Bandwidths in bits a second. `low` may be 0, and `high` infinite.
    struct Interval {
        double low;
        double high;
    };
    struct Row {
        const Candidate* candidate;
        StepModel step;
        double seconds;
        bool may_win;
        std::vector<Interval> pays;  ///< Where its step is shorter than the baseline's.
        /// It is the winner if its codec time is below this. Empty if no time would do, and for the baseline.
        std::optional<double> wins_below;
    };

    /// A codec must save this share of a step to beat no compression.
    static constexpr double least_gain = 0.01;

    Advice(const Evidence& evidence, const Question& question);

    /// The fastest first, except that no compression goes ahead if it wins.
    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
    [[nodiscard]] const Row& winner() const { return *std::ranges::find_if(rows_, &Row::may_win); }
    [[nodiscard]] const Row& baseline() const;

    // advice_text.cpp
    /// The model and the cluster.
    [[nodiscard]] std::string subject() const;
    [[nodiscard]] std::vector<std::string> verdicts() const;
    /// With what the figures rest on, and what they do not prove, as notes.
    [[nodiscard]] TextTable table() const;
    /// Python for the winner, and for the fastest codec that a framework has if that is another. Perhaps empty.
    [[nodiscard]] std::string code() const;
    [[nodiscard]] std::string render(TableFormat format) const;
    /// Unrounded.
    [[nodiscard]] Value json() const;
    [[nodiscard]] std::string csv() const;

    // advice_figure.cpp
    [[nodiscard]] FigureData figure() const;

private:
    /// The time that another must beat.
    [[nodiscard]] static double handicapped(const Row& row);
    /// The best of the others that may win; null if there is none.
    [[nodiscard]] const Row* rival_of(const Row& row) const;
    [[nodiscard]] std::vector<std::string> assumptions() const;
    [[nodiscard]] std::vector<std::string> caveats() const;

    const Evidence& evidence_;
    StepSetting setting_;
    std::vector<Row> rows_;
    std::vector<std::string> left_out_;
};

}  // namespace gradwire
