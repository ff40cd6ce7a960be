#include "core/methods/masks/shamir.h"

#include <sodium.h>

#include <cstring>
#include <stdexcept>

namespace gradwire::shamir {
namespace {

Scalar place_of(std::size_t holder) {
    Scalar x{};
    const std::size_t number = holder + 1;
    std::memcpy(x.data(), &number, sizeof number);
    return x;
}

template <auto Operation>
Scalar apply(const Scalar& a, const Scalar& b) {
    Scalar result{};
    Operation(result.data(), a.data(), b.data());
    return result;
}

constexpr auto plus = apply<crypto_core_ed25519_scalar_add>;
constexpr auto minus = apply<crypto_core_ed25519_scalar_sub>;
constexpr auto times = apply<crypto_core_ed25519_scalar_mul>;

}  // namespace

Scalar share_for(std::size_t holder, std::span<const Scalar> coefficients) {
    const Scalar x = place_of(holder);
    Scalar value{};
    for (auto coefficient = coefficients.rbegin(); coefficient != coefficients.rend(); ++coefficient) {
        value = plus(times(value, x), *coefficient);
    }
    return value;
}

/// Lagrange's basis polynomials at 0.
Combiner::Combiner(std::span<const std::size_t> holders) {
    std::vector<Scalar> denominators;
    Scalar product{1};
    for (const std::size_t holder : holders) {
        Scalar numerator{1};
        Scalar denominator{1};
        for (const std::size_t other : holders) {
            if (other != holder) {
                numerator = times(numerator, place_of(other));
                denominator = times(denominator, minus(place_of(other), place_of(holder)));
            }
        }
        factors_.push_back(times(numerator, product));
        denominators.push_back(denominator);
        product = times(product, denominator);
    }
    // An inversion costs hundreds of products, so one serves all denominators.
    Scalar inverse{};
    if (crypto_core_ed25519_scalar_invert(inverse.data(), product.data()) != 0) {
        throw std::logic_error("a holder of shares is named twice.");
    }
    for (std::size_t i = holders.size(); i-- != 0;) {
        factors_[i] = times(factors_[i], inverse);
        inverse = times(inverse, denominators[i]);
    }
}

Scalar Combiner::secret(std::span<const Scalar> shares) const {
    Scalar sum{};
    for (std::size_t i = 0; i < factors_.size(); ++i) {
        sum = plus(sum, times(factors_[i], shares[i]));
    }
    return sum;
}

}  // namespace gradwire::shamir
