#pragma once

#include "core/analysis/advice/step_model.h"
#include "core/analysis/results/figure_data.h"
#include "core/base/support/text_table.h"
#include "core/runs/choice/quality.h"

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
        StepModel step_without_latency;
        double seconds;
        bool may_win;
        std::vector<Interval> pays;  ///< Where it beats the baseline by sending less, beyond the model's error.
        /// It is the winner if its codec time is below this. Empty if no time would do, and for the baseline.
        std::optional<double> wins_below;
    };

    Advice(const Evidence& evidence, const Question& question);

    /// The winner, and then the others from the fastest on.
    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
    /// The most accurate of those that tie with the fastest.
    [[nodiscard]] const Row& winner() const { return rows_.front(); }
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
    /// A row's step, and the same without what it gains over the baseline from waiting for fewer latencies.
    struct Timing {
        const Row* row;
        double seconds;
        double earned_seconds;

        [[nodiscard]] double error() const { return model_error(seconds, row->step.compute_seconds()); }
        [[nodiscard]] bool beats(const Timing& other) const {
            return earned_seconds < other.earned_seconds - other.error();
        }
    };

    [[nodiscard]] Timing timing(const Row& row, double bandwidth, double codec_factor = 1) const;
    /// The rows that may win and that none of them beats, the most accurate first, if the codec of `changed` took
    /// `codec_factor` times as long.
    [[nodiscard]] std::vector<const Row*> leaders(const Row* changed = nullptr, double codec_factor = 1) const;
    [[nodiscard]] std::optional<double> winning_codec_factor(const Row& row) const;
    [[nodiscard]] std::string why_not(const Row& faster) const;
    [[nodiscard]] std::string price_of_winner() const;
    [[nodiscard]] std::vector<std::string> assumptions() const;
    [[nodiscard]] std::vector<std::string> caveats() const;

    const Evidence& evidence_;
    StepSetting setting_;
    std::vector<Row> rows_;
    LeftOut left_out_;
};

}  // namespace gradwire
