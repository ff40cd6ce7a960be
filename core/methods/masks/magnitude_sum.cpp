#include "core/methods/masks/secure_sum.h"

#include <cmath>

namespace gradwire {
namespace {

constexpr std::size_t digit_bytes = 3;
constexpr std::size_t powers_in_a_digit = 14;  // The other 10 bits are room for 1,024 clients.
constexpr int least_exponent = -149;

int exponent_of(std::size_t digit) { return least_exponent + static_cast<int>(digit * powers_in_a_digit); }

std::vector<float> as_digits(std::span<const std::uint64_t> words) {
    return transformed(words, [](std::uint64_t word) { return static_cast<float>(word % (1U << (8 * digit_bytes))); });
}

}  // namespace

MagnitudeSum::MagnitudeSum(std::size_t clients, std::size_t threshold, const RandomStream& random)
    : sum_(clients, threshold, digit_bytes, random) {}

std::vector<float> MagnitudeSum::masked(std::size_t client, double magnitude) const {
    std::vector<std::uint64_t> words(digits);
    if (!std::isfinite(magnitude)) {
        words.back() = 1;
    } else {
        for (std::size_t digit = 0; digit + 1 < digits; ++digit) {
            const double shifted = std::ldexp(magnitude, -exponent_of(digit));
            words[digit] = static_cast<std::uint64_t>(std::fmod(shifted, 1U << powers_in_a_digit));
        }
    }
    sum_.mask(client, words);
    return as_digits(words);
}

std::vector<float> MagnitudeSum::add(std::span<const float> messages, std::span<const std::size_t> survivors) {
    std::vector<std::uint64_t> words(digits);
    for (const std::size_t client : survivors) {
        for (std::size_t digit = 0; digit < digits; ++digit) {
            words[digit] += static_cast<std::uint64_t>(messages[(client * digits) + digit]);
        }
    }
    sum_.unmask(survivors, words);
    return as_digits(words);
}

double MagnitudeSum::total(std::span<const float> sum) {
    double total = sum.back() == 0 ? 0 : std::nan("");
    for (std::size_t digit = 0; digit + 1 < digits; ++digit) {
        total += std::ldexp(static_cast<double>(sum[digit]), exponent_of(digit));
    }
    return total;
}

}  // namespace gradwire
