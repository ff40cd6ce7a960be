#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

/// Shamir's secret sharing over the scalar field of Ed25519.
namespace gradwire::shamir {

using Scalar = std::array<unsigned char, 32>;

/// The polynomial with these coefficients, the secret first, at holder + 1.
Scalar share_for(std::size_t holder, std::span<const Scalar> coefficients);

/// Recovers secrets from the shares of these holders, who must be at least as many as the coefficients.
class Combiner {
public:
    explicit Combiner(std::span<const std::size_t> holders);

    /// One share per holder, in their order.
    [[nodiscard]] Scalar secret(std::span<const Scalar> shares) const;

private:
    std::vector<Scalar> factors_;
};

}  // namespace gradwire::shamir
