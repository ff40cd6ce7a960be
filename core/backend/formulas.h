#pragma once

#include <cstdint>

#include "core/backend/packets.h"
#include "core/backend/task_ops.h"

/// Arithmetic on single values that more than one backend launches.
namespace gradwire::formulas {

/// The running average of a dead unit decays into the denormal range and sticks there, where many processors are
/// a hundred times slower.
GRADWIRE_PORTABLE inline float flush_denormal(float value) {
    return portable::abs(value) < portable::numeric_limits<float>::min() ? 0.0F : value;
}

/// m = μm + g; returns g + μm (Nesterov) or m.
GRADWIRE_PORTABLE inline float apply_momentum(float gradient, float& velocity, float momentum, bool nesterov) {
    velocity = flush_denormal((momentum * velocity) + gradient);
    return nesterov ? gradient + (momentum * velocity) : velocity;
}

/// Orders floats by magnitude, with NaN last.
GRADWIRE_PORTABLE inline std::int32_t magnitude_key(float value) {
    return portable::bit_cast<std::int32_t>(value) & 0x7FFFFFFF;
}

/// A GPU's top-k looks first at this many values.
constexpr std::uint32_t top_k_samples = 2048;

/// Where it takes one: anywhere within its own of equal runs. A shorter row is taken whole, and the rest lie beyond it.
GRADWIRE_PORTABLE inline std::uint32_t sample_place(std::uint32_t number, std::uint32_t length) {
    if (length <= top_k_samples) {
        return number;
    }
    const std::uint64_t scattered = static_cast<std::uint32_t>(number * 0x9E3779B1U);
    return static_cast<std::uint32_t>((std::uint64_t{number} * length / top_k_samples) +
                                      ((scattered * (length / top_k_samples)) >> 32U));
}

GRADWIRE_PORTABLE inline std::uint16_t to_bfloat16(float value) {
    const auto bits = portable::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
    return static_cast<std::uint16_t>(magnitude_key(value) > 0x7F800000 ? 0x7FC0U : rounded);
}

GRADWIRE_PORTABLE inline float from_bfloat16(std::uint16_t half) {
    return portable::bit_cast<float>(std::uint32_t{half} << 16U);
}

/// Free of branches, so that loops over it vectorize. Highway's conversion is no substitute: without F16C it
/// truncates and has no infinity.
GRADWIRE_PORTABLE inline std::uint16_t to_float16(float value) {
    const std::int32_t magnitude = magnitude_key(value);
    // Adding 0.5 leaves a denormal half in the low bits, rounded by the floating-point unit.
    const std::int32_t denormal =
        portable::bit_cast<std::int32_t>(portable::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000;
    const std::int32_t normal = (magnitude - 0x38000000 + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    std::int32_t half = normal < 0x7C00 ? normal : 0x7C00;
    half = magnitude < 0x38800000 ? denormal : half;
    half = magnitude > 0x7F800000 ? 0x7E00 : half;
    return static_cast<std::uint16_t>(half | ((portable::bit_cast<std::int32_t>(value) >> 16) & 0x8000));
}

GRADWIRE_PORTABLE inline float from_float16(std::uint16_t half) {
    const std::int32_t magnitude = half & 0x7FFF;
    const std::int32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 0x70000000 : 0x38000000);
    const auto denormal = portable::bit_cast<std::int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return portable::bit_cast<float>((magnitude < 0x400 ? denormal : normal) | ((half & 0x8000) << 16));
}

GRADWIRE_PORTABLE inline bool overflowed(float before, float after) {
    return magnitude_key(before) < 0x7F800000 && magnitude_key(after) == 0x7F800000;
}

/// The example at place `index` of the batch of the worker in `row`. An empty share is padded with example 0.
GRADWIRE_PORTABLE inline std::uint32_t drawn_example(const Draw& draw, std::size_t row, std::size_t index) {
    RandomStream random = draw.random.for_row(row);
    random.worker = draw.owners ? draw.owners[0][random.worker] : random.worker;
    const std::uint32_t begin = draw.share_begin[0][random.worker];
    const std::size_t size =
        draw.share_size ? draw.share_size[0][random.worker] : draw.share_begin[0][random.worker + 1] - begin;
    if (size == 0) {
        return 0;
    }
    const std::uint64_t position = (draw.drawn_before * draw.batches.used(row, 1)) + index;
    random.round = draw.first_epoch + static_cast<std::uint32_t>(position / size);
    const std::uint32_t place = Permutation(size, random.digest())[position % size];
    return draw.share_size ? begin + (place / draw.run_length * draw.run_distance) + (place % draw.run_length)
                           : draw.examples[0][begin + place];
}

GRADWIRE_PORTABLE inline float stored_value(const Images& images, std::size_t index) {
    return images.features ? images.features[0][index] : static_cast<float>(images.pixels[0][index]);
}

/// 0 and NaN stay as they are.
GRADWIRE_PORTABLE inline float sign_of(float value) {
    const float unless_positive = value < 0 ? -1.0F : value;
    return value > 0 ? 1.0F : unless_positive;
}

GRADWIRE_PORTABLE inline float penalty_value(Penalty penalty, float r) {
    if (penalty == Penalty::softplus) {
        return (r > 0 ? r : 0) + portable::log(1 + portable::exp(-portable::abs(r)));
    }
    return penalty == Penalty::magnitude ? portable::abs(r) : r * r / 2;
}

GRADWIRE_PORTABLE inline float penalty_slope(Penalty penalty, float r) {
    if (penalty == Penalty::softplus) {
        return r < -60 ? 0 : 1 / (1 + portable::exp(-r));  // Denormals would slow the product that follows.
    }
    const float sign = r < 0 ? -1.0F : 1.0F;
    return penalty == Penalty::magnitude ? sign : r;
}

/// What shortens a vector of that squared length to `radius`; 0 if it is not finite.
GRADWIRE_PORTABLE inline double clip_factor(double square, double radius) {
    const double length = portable::sqrt(square);
    if (length <= radius) {
        return 1;
    }
    return length > radius ? radius / length : 0;
}

/// 1/max(distance, floor)
GRADWIRE_PORTABLE inline double nearness(double square, double floor) {
    const double distance = portable::sqrt(square);
    return 1 / (distance < floor ? floor : distance);
}

/// RobustOps::mix_moments() of one column.
GRADWIRE_PORTABLE inline float mixed_moments(ConstBatch rows, Rows<const std::uint32_t> chosen, std::size_t column,
                                             float a, float b) {
    const auto count = static_cast<double>(chosen.length);
    double mean = 0;
    for (std::size_t i = 0; i < chosen.length; ++i) {
        mean += rows[chosen[0][i]][column];
    }
    mean /= count;
    double squares = 0;
    for (std::size_t i = 0; i < chosen.length; ++i) {
        const double gap = rows[chosen[0][i]][column] - mean;
        squares += gap * gap;
    }
    return static_cast<float>((a * mean) + (b * portable::sqrt(count > 1 ? squares / (count - 1) : 0)));
}

}  // namespace gradwire::formulas
