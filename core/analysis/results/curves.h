#pragma once

#include "core/runs/choice/selection.h"

namespace gradwire {

/// One metric against another for a group: per evaluated round, the mean and the range over the seeds that got there.
struct Curve {
    std::string label;
    bool diverged = false;  ///< At least one seed did.
    std::vector<double> x;
    std::vector<double> mean;
    std::vector<double> low;
    std::vector<double> high;

    /// Appends the point of one round, from each seed's values.
    void add(const std::vector<double>& xs, const std::vector<double>& ys);
    /// Without a band.
    static Curve through(std::vector<double> xs, const std::vector<double>& ys) {
        return {"", false, std::move(xs), ys, ys, ys};
    }
};

/// Either metric may be "round".
Curve read_curve(const Store& store, const RunGroup& group, std::string_view x, std::string_view y);

/// Per metric, its last value in each finished seed.
std::map<std::string, std::vector<double>> final_values(const Store& store, const RunGroup& group);

/// What the modelled times of these runs assume: one line for each different network.
std::vector<std::string> model_assumptions(const std::vector<RunGroup>& groups);

}  // namespace gradwire
