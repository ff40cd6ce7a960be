#pragma once

#include "core/models/tasks/task.h"

namespace gradwire {

/// f(x) = Σ wᵢ·fᵢ(x), where fᵢ(x) is λ/2·‖x‖² plus the mean of ln(1 + exp(⟨r, x⟩)) over worker i's rows r. A row is an
/// example's features times minus its label ±1. All that is computed here is in double precision.
struct LogisticProblem {
    struct Point {
        double value = 0;
        std::vector<double> gradient;
    };
    struct Score {
        double loss = 0;
        double accuracy = 0;
    };

    [[nodiscard]] std::span<const float> row(std::size_t index) const { return rows.subspan(index * length, length); }
    /// ⟨r, x⟩
    [[nodiscard]] double margin(std::size_t index, std::span<const double> x) const;
    [[nodiscard]] Point at(std::span<const double> x) const;
    /// Of any rows, without the λ.
    [[nodiscard]] Score score(std::size_t first, std::size_t count, std::span<const double> x) const;

    /// By Newton's method, until rounding ends its progress.
    [[nodiscard]] std::vector<double> minimizer(const RunMemory& memory) const;
    /// Lᵢ = λ + the largest eigenvalue of RᵢᵀRᵢ/4mᵢ, and the same for f.
    [[nodiscard]] Curvature curvature(const RunMemory& memory) const;
    /// The most that those two allocate.
    static std::size_t memory_bytes(std::size_t length);

    std::span<const float> rows;  ///< Share after share, and then those that are held out.
    std::size_t length = 0;
    std::span<const std::uint32_t> share_begins;
    std::vector<double> weights;  ///< wᵢ; they add up to 1.
    double regularization = 0;
};

}  // namespace gradwire
