#pragma once

#include "core/analysis/results/figure_data.h"
#include "core/runs/choice/trials.h"

namespace gradwire {

/// A figure of stored runs, as `gradwire plot` and the window ask for it.
struct FigureRequest {
    std::string kind = "curves";  ///< One of figure_kinds().
    std::string xs;               ///< As for chosen_panels().
    std::string ys;
    std::string log_axes = "auto";
    double smoothing = 0;     ///< As for smooth().
    std::string convergence;  ///< Stands in for an empty `ys`; empty for the metric that suits the runs.
    Band band = Band::range;
    std::optional<double> target;  ///< For "what-if" and "winners"; by default that of the runs' comparison.
};

/// "curves"; "linked", which is convergence, bytes and an error against one x; "frontier", "heat-map", "what-if" and
/// "winners".
const std::vector<std::string>& figure_kinds();

FigureData make_figure(const Store& store, const std::vector<RunGroup>& groups, const FigureRequest& request);

/// A heat map is about the sweep, so it alone shows the beaten trials too.
FigureData figure_of_runs(const Store& store, const SiftedRuns& sifted, const FigureRequest& request);

bool has_sweep(const std::vector<RunGroup>& groups);

}  // namespace gradwire
