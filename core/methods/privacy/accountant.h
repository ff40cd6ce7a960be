#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace gradwire {

/// The Rényi bound of the sampled Gaussian mechanism (Mironov, Talwar and Zhang 2019), at the orders 1.1 to 10.9 in
/// tenths and 12 to 63. Each client takes part with chance `sampling`, and the noise is `noise` times its bound.
class Accountant {
public:
    Accountant(double sampling, double noise);

    /// By the conversion of Balle et al. 2020.
    [[nodiscard]] double epsilon(std::size_t rounds, double delta) const;

    /// The least noise that keeps to `epsilon`. Empty if none up to `most_noise` does.
    static std::optional<double> noise_for(double epsilon, double sampling, std::size_t rounds, double delta);

    static constexpr double least_noise = 0.01;
    static constexpr double most_noise = 1e6;

private:
    std::vector<double> divergences_;  // Of one round, per order.
};

}  // namespace gradwire
