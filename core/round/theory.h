#pragma once

#include "core/methods/link/link.h"
#include "core/models/tasks/task.h"

/// optimizer.learning_rate = "theory": the longest constant step that a method's convergence proof allows.
namespace gradwire {

/// What those steps are made of.
struct Premises {
    const Settings& settings;
    Curvature curvature;
    double workers;  ///< n, or 1 if their compressors draw alike.
    bool is_lossless;
    double variance;     ///< ω; 0 for a compressor with a bias.
    double contraction;  ///< δ; 0 if none is known.
    double chance_of_whole;

    /// Each of these three refuses a compressor that is not of its kind.
    [[nodiscard]] double unbiased_variance() const;
    [[nodiscard]] double known_contraction() const;
    void require_lossless() const;
};

using ProvenStep = double(const Premises&);

/// For a value of method.name, or without one of compression.error_feedback.
bool add_proven_step(const std::string& name, ProvenStep* step);

/// Refuses settings that no proof here covers.
void check_theory(const Settings& settings);
double proven_rate(const Settings& settings, const Curvature& curvature, const Link& link, std::size_t machines);

}  // namespace gradwire
