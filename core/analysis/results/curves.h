#pragma once

#include "core/runs/choice/selection.h"

namespace gradwire {

/// What lies around a mean over seeds: their range, ± their deviation, ± the mean's standard error, or nothing.
enum class Band : std::uint8_t { range, deviation, error, none };

/// One metric against another for a group: per evaluated round, the mean and a band over the seeds that got there.
struct Curve {
    std::string label;
    bool diverged = false;  ///< At least one seed did.
    std::vector<double> x;
    std::vector<double> mean;
    std::vector<double> low;
    std::vector<double> high;

    /// Appends the point of one round, from each seed's values.
    void add(const std::vector<double>& xs, const std::vector<double>& ys, Band band = Band::range);
    /// Without a band.
    static Curve through(std::vector<double> xs, const std::vector<double>& ys) {
        return {"", false, std::move(xs), ys, ys, ys};
    }
};

/// Either metric may be "round".
Curve read_curve(const Store& store, const RunGroup& group, std::string_view x, std::string_view y,
                 Band band = Band::range);

/// Per metric, its last value in each finished seed.
std::map<std::string, std::vector<double>> final_values(const Store& store, const RunGroup& group);

/// What the modelled times of these runs assume: one line for each different network.
std::vector<std::string> model_assumptions(const std::vector<RunGroup>& groups);

}  // namespace gradwire
