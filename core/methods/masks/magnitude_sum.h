#pragma once

#include "core/methods/masks/secure_sum.h"

namespace gradwire {

/// A secure sum of its own that comes before that of the values, and finds the range that the latter needs. Each client
/// adds its magnitude in fixed point, digit by digit, and the server learns only those sums.
class MagnitudeSum {
public:
    /// A message has that many digits, each below 2²⁴ and so exact as a float.
    static constexpr std::size_t digits = 24;

    MagnitudeSum(std::size_t clients, std::size_t threshold, const RandomStream& random);

    /// `magnitude` is a float times a weight from 1 to 2³², or it is not finite. Thread-safe.
    [[nodiscard]] std::vector<float> masked(std::size_t client, double magnitude) const;
    /// `messages` holds those of all clients, one after another.
    [[nodiscard]] std::vector<float> add(std::span<const float> messages, std::span<const std::size_t> survivors);
    /// The sum of the magnitudes. NaN if one was not finite.
    static double total(std::span<const float> sum);

    [[nodiscard]] const ProtocolBytes& bytes() const { return sum_.bytes(); }

private:
    SecureSum sum_;
};

}  // namespace gradwire
