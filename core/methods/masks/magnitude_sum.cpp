#include "core/methods/masks/secure_sum.h"

#include <cmath>

namespace gradwire {
namespace {

constexpr std::size_t digit_bytes = 3;
constexpr int least_exponent = -149;
constexpr std::size_t all_powers = 322;

/// A digit's other bits are room for the sum of all clients', and at least for 1,024.
std::size_t powers_for(std::size_t seats) {
    return (8 * digit_bytes) - std::bit_width(std::max<std::size_t>(seats, 1024) - 1);
}

std::vector<float> as_digits(std::span<const std::uint64_t> words) {
    return transformed(words, [](std::uint64_t word) { return static_cast<float>(word % (1U << (8 * digit_bytes))); });
}

}  // namespace

std::size_t MagnitudeSum::digits_for(std::size_t seats) { return ceil_div(all_powers, powers_for(seats)) + 1; }

MagnitudeSum::MagnitudeSum(MaskGraph graph, std::size_t seats, const RandomStream& random, const RunMemory& memory)
    : powers_in_a_digit_(powers_for(seats)),
      digits_(digits_for(seats)),
      sum_(std::move(graph), digit_bytes, random, memory) {}

int MagnitudeSum::exponent_of(std::size_t digit) const {
    return least_exponent + static_cast<int>(digit * powers_in_a_digit_);
}

std::vector<float> MagnitudeSum::masked(std::size_t client, double magnitude) const {
    std::vector<std::uint64_t> words(digits_);
    if (!std::isfinite(magnitude)) {
        words.back() = 1;
    } else {
        for (std::size_t digit = 0; digit + 1 < digits_; ++digit) {
            const double shifted = std::ldexp(magnitude, -exponent_of(digit));
            words[digit] = static_cast<std::uint64_t>(std::fmod(shifted, 1U << powers_in_a_digit_));
        }
    }
    sum_.mask(client, words);
    return as_digits(words);
}

std::vector<float> MagnitudeSum::add(std::span<const float> messages, std::span<const std::size_t> survivors) {
    std::vector<std::uint64_t> words(digits_);
    for (const std::size_t client : survivors) {
        for (std::size_t digit = 0; digit < digits_; ++digit) {
            words[digit] += static_cast<std::uint64_t>(messages[(client * digits_) + digit]);
        }
    }
    sum_.unmask(survivors, words);
    return as_digits(words);
}

double MagnitudeSum::total(std::span<const float> sum) const {
    double total = sum.back() == 0 ? 0 : std::nan("");
    for (std::size_t digit = 0; digit + 1 < digits_; ++digit) {
        total += std::ldexp(static_cast<double>(sum[digit]), exponent_of(digit));
    }
    return total;
}

}  // namespace gradwire
