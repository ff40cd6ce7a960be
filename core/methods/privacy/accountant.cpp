#include "core/methods/privacy/accountant.h"

#include <algorithm>
#include <cmath>

#include "core/base/support/lists.h"

namespace gradwire {
namespace {

constexpr std::size_t fractional_orders = 99;
constexpr std::size_t order_count = fractional_orders + 52;

double order_at(std::size_t index) {
    return index < fractional_orders ? static_cast<double>(11 + index) / 10
                                     : static_cast<double>(index - fractional_orders + 12);
}

double log_of_sum(double log_a, double log_b) {
    return std::max(log_a, log_b) + std::log1p(std::exp(-std::abs(log_a - log_b)));
}

}  // namespace

/// D = ln E[((1 − q) + q·exp((2z − 1)/2σ²))^α] / (α − 1) for z ~ N(0, σ²). The integrand is smooth and has its mass
/// between 0 and α, so an even grid gives it to rounding.
Accountant::Accountant(double sampling, double noise) {
    const double step = noise / 8;
    const double margin = 12 * noise;
    std::vector<double> log_densities;
    std::vector<double> log_ratios;
    for (std::size_t point = 0; static_cast<double>(point) * step < order_at(order_count - 1) + (2 * margin); ++point) {
        const double z = (static_cast<double>(point) * step) - margin;
        log_densities.push_back(-z * z / (2 * noise * noise));
        log_ratios.push_back(
            log_of_sum(std::log1p(-sampling), std::log(sampling) + (((2 * z) - 1) / (2 * noise * noise))));
    }
    const auto log_moment = [&](double order) {
        const std::vector<double> logs = transformed(indices_below(log_ratios.size()), [&](std::size_t point) {
            return log_densities[point] + (order * log_ratios[point]);
        });
        const double largest = std::ranges::max(logs);
        return largest + std::log(sum_of(logs, [&](double value) { return std::exp(value - largest); }));
    };
    const double log_mass = log_moment(0);
    divergences_ = transformed(indices_below(order_count), [&](std::size_t index) {
        return std::max(log_moment(order_at(index)) - log_mass, 0.0) / (order_at(index) - 1);
    });
}

double Accountant::epsilon(std::size_t rounds, double delta) const {
    double least = HUGE_VAL;
    for (std::size_t index = 0; index < order_count; ++index) {
        const double order = order_at(index);
        least = std::min(least, (static_cast<double>(rounds) * divergences_[index]) -
                                    (std::log(delta * order) / (order - 1)) + std::log1p(-1 / order));
    }
    return std::max(least, 0.0);
}

std::optional<double> Accountant::noise_for(double epsilon, double sampling, std::size_t rounds, double delta) {
    const auto suffices = [&](double noise) { return Accountant(sampling, noise).epsilon(rounds, delta) <= epsilon; };
    double low = least_noise;
    double high = most_noise;
    if (!suffices(high)) {
        return std::nullopt;
    }
    while (high > low * (1 + 1e-6)) {
        const double middle = std::sqrt(low * high);
        (suffices(middle) ? high : low) = middle;
    }
    return high;
}

}  // namespace gradwire
