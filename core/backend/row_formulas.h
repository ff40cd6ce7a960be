#pragma once

#include <type_traits>

#include "core/backend/embedding_ops.h"
#include "core/backend/formulas.h"

/// The arithmetic of EmbeddingOps on single values. Every backend launches it, so all get the same bits.
namespace gradwire::formulas {

GRADWIRE_PORTABLE inline float segment_sum(const Summands& summands, std::size_t segment, std::size_t i) {
    float sum = summands.bias ? summands.bias.data[i] : 0.0F;
    for (std::size_t j = summands.segments.begin(segment); j < summands.segments.end(segment); ++j) {
        sum += (summands.weights ? summands.weights.data[j] : 1.0F) * summands.rows[summands.segments.member(j)][i];
    }
    return sum;
}

/// From the largest magnitude_key() of a row. A row that is not finite decodes to NaN.
GRADWIRE_PORTABLE inline float int8_scale(std::int32_t largest) { return portable::bit_cast<float>(largest) / 127; }

GRADWIRE_PORTABLE inline std::int8_t to_int8(float value, float scale) {
    constexpr float rounder = 0x1.8p23F;  // Adding it leaves no fraction, and rounds to nearest even.
    const float level = ((value / scale) + rounder) - rounder;
    return static_cast<std::int8_t>(static_cast<std::int32_t>(portable::abs(level) <= 127 ? level : 0.0F));
}

/// Everything of a record but its values.
GRADWIRE_PORTABLE inline void write_record_frame(const RowPackets& packets, std::size_t entry, Indices ids,
                                                 const Segments& segments, float scale) {
    const RecordLayout& layout = packets.layout;
    if (layout.has_id) {
        *packets.field<std::uint32_t>(entry, 0) = ids.data[entry];
    }
    if (layout.has_count) {
        *packets.field<float>(entry, layout.count_offset()) =
            static_cast<float>(segments.end(entry) - segments.begin(entry));
    }
    if (layout.type == ValueType::int8) {
        *packets.field<float>(entry, layout.scale_offset()) = scale;
    }
    for (std::size_t padding = layout.values_end(); padding < layout.bytes(); ++padding) {
        *packets.field<std::uint8_t>(entry, padding) = 0;
    }
}

GRADWIRE_PORTABLE inline void pack_frame(const RowPackets& packets, std::size_t entry, Indices ids,
                                         const Summands& values) {
    std::int32_t largest = 0;
    for (std::size_t i = 0; packets.layout.type == ValueType::int8 && i < packets.layout.length; ++i) {
        const std::int32_t key = magnitude_key(segment_sum(values, entry, i));
        largest = largest < key ? key : largest;
    }
    write_record_frame(packets, entry, ids, values.segments, int8_scale(largest));
}

/// After pack_frame(). Returns whether the value overflowed.
GRADWIRE_PORTABLE inline bool pack_value(const RowPackets& packets, std::size_t entry, std::size_t i, float value) {
    const std::size_t offset = packets.layout.values_offset();
    if (packets.layout.type == ValueType::float16) {
        const std::uint16_t half = packets.field<std::uint16_t>(entry, offset)[i] = to_float16(value);
        return overflowed(value, from_float16(half));
    }
    if (packets.layout.type == ValueType::int8) {
        packets.field<std::int8_t>(entry, offset)[i] =
            to_int8(value, *packets.field<float>(entry, packets.layout.scale_offset()));
    } else {
        packets.field<float>(entry, offset)[i] = value;
    }
    return false;
}

GRADWIRE_PORTABLE inline void unpack_frame(const RowPackets& packets, const Segments& segments, std::size_t segment,
                                           const Unpacked& into) {
    if (into.ids) {
        into.ids.data[segment] = *packets.field<std::uint32_t>(segments.member(segments.begin(segment)), 0);
    }
    if (into.counts) {
        float count = 0;
        for (std::size_t j = segments.begin(segment); j < segments.end(segment); ++j) {
            count += *packets.field<float>(segments.member(j), packets.layout.count_offset());
        }
        *into.counts[segment] = count;
    }
}

GRADWIRE_PORTABLE inline float unpacked_sum(const RowPackets& packets, const Segments& segments, std::size_t segment,
                                            std::size_t i) {
    const std::size_t offset = packets.layout.values_offset();
    float sum = 0;
    for (std::size_t j = segments.begin(segment); j < segments.end(segment); ++j) {
        const std::size_t entry = segments.member(j);
        if (packets.layout.type == ValueType::float16) {
            sum += from_float16(packets.field<std::uint16_t>(entry, offset)[i]);
        } else if (packets.layout.type == ValueType::int8) {
            sum += *packets.field<float>(entry, packets.layout.scale_offset()) *
                   static_cast<float>(packets.field<std::int8_t>(entry, offset)[i]);
        } else {
            sum += packets.field<float>(entry, offset)[i];
        }
    }
    return sum;
}

/// By squaring, which rounds alike everywhere; pow() does not.
GRADWIRE_PORTABLE inline double whole_power(double base, std::uint32_t exponent) {
    double power = 1;
    for (; exponent != 0; exponent >>= 1U, base *= base) {
        power *= (exponent & 1U) != 0 ? base : 1;
    }
    return power;
}

constexpr float least_normal_half = 0x1p-14F;
constexpr float small_square_scale = 0x1p29F;

/// A square has no use for its sign bit. That marks one below `scaled_below`, which is stored 2²⁹ times as large. So 16
/// bits reach down to 1e-16, the square of Adam's ε, where plain float16 ends at 6e-8.
GRADWIRE_PORTABLE inline std::uint16_t square_to_half(float square, float scaled_below) {
    return to_float16(square < scaled_below ? square * -small_square_scale : square);
}

GRADWIRE_PORTABLE inline float square_from_half(std::uint16_t stored) {
    const float value = from_float16(stored);
    return portable::abs(value) * (value < 0 ? 1 / small_square_scale : 1.0F);
}

/// A RowStep's numbers for one of its rows.
struct RowFactors {
    std::size_t row;
    float gradient_factor;
    float rate;
    float root_factor;
    float mean_rate;
    float square_rate;
    float inner_epsilon;
    float outer_epsilon;
    float scaled_below;
};

GRADWIRE_PORTABLE inline std::size_t stepped_row(const RowStep& step, std::size_t index) {
    return step.rows ? step.rows.data[index] : index;
}

/// After the row's own t has risen.
GRADWIRE_PORTABLE inline RowFactors row_factors(const RowStep& step, std::size_t index) {
    RowFactors factors{stepped_row(step, index),
                       step.counts ? 1 / *step.counts[index] : 1.0F,
                       step.rate,
                       step.root_factor,
                       static_cast<float>(1 - step.beta1),
                       static_cast<float>(1 - step.beta2),
                       step.inner_epsilon,
                       step.outer_epsilon,
                       step.scales_small_squares ? least_normal_half : 0.0F};
    if (step.steps) {
        const auto t = static_cast<std::uint32_t>(*step.steps[factors.row]);
        factors.rate /= static_cast<float>(1 - whole_power(step.beta1, t));
        factors.root_factor /= portable::sqrt(static_cast<float>(1 - whole_power(step.beta2, t)));
    }
    return factors;
}

GRADWIRE_PORTABLE inline float load_state(float stored) { return stored; }
GRADWIRE_PORTABLE inline float load_state(std::uint16_t stored) { return from_float16(stored); }
GRADWIRE_PORTABLE inline void store_state(float value, float& stored) { stored = value; }
GRADWIRE_PORTABLE inline void store_state(float value, std::uint16_t& stored) { stored = to_float16(value); }
GRADWIRE_PORTABLE inline float load_square(float stored) { return stored; }
GRADWIRE_PORTABLE inline float load_square(std::uint16_t stored) { return square_from_half(stored); }

struct Lost {
    std::uint32_t underflows = 0;
    std::uint32_t overflows = 0;
};

/// Value i of one row. State that the rule does not have is not touched.
template <RowRule Rule, class Stored>
GRADWIRE_PORTABLE inline Lost step_value(const RowFactors& factors, const float* gradient, float* weights,
                                         Stored* means, Stored* squares, std::size_t i) {
    // NOLINTBEGIN(misc-const-correctness): only some rules change them.
    float direction = gradient[i] * factors.gradient_factor;
    Lost lost;
    if constexpr (Rule != RowRule::sgd) {
        const float before = load_square(squares[i]);
        float square = before + (direction * direction);
        // NOLINTEND(misc-const-correctness)
        if constexpr (Rule == RowRule::adam) {
            square =
                flush_denormal(((1 - factors.square_rate) * before) + (factors.square_rate * (direction * direction)));
            direction =
                flush_denormal(((1 - factors.mean_rate) * load_state(means[i])) + (factors.mean_rate * direction));
            store_state(direction, means[i]);
        }
        if constexpr (std::is_same_v<Stored, std::uint16_t>) {
            const std::uint16_t stored = squares[i] = square_to_half(square, factors.scaled_below);
            // 65,520 is halfway from the largest float16 to the next power of two.
            lost = {(square > 0 ? 1U : 0U) & ((stored & 0x7FFFU) == 0 ? 1U : 0U),
                    (square >= 65520 ? 1U : 0U) & (before < 65520 ? 1U : 0U)};
        } else {
            squares[i] = square;
        }
        direction /= (factors.root_factor * portable::sqrt(square + factors.inner_epsilon)) + factors.outer_epsilon;
    }
    weights[i] -= factors.rate * direction;
    return lost;
}

/// Calls work.template operator()<Rule, Stored>() for the step's rule and type of state.
template <class Work>
void with_rule(const RowStep& step, const Work& work) {
    if (step.rule == RowRule::sgd) {
        work.template operator()<RowRule::sgd, float>();
    } else if (step.rule == RowRule::adagrad) {
        step.half_state ? work.template operator()<RowRule::adagrad, std::uint16_t>()
                        : work.template operator()<RowRule::adagrad, float>();
    } else {
        step.half_state ? work.template operator()<RowRule::adam, std::uint16_t>()
                        : work.template operator()<RowRule::adam, float>();
    }
}

template <class Stored>
GRADWIRE_PORTABLE inline Stored* state_row(Rows<std::byte> state, std::size_t row) {
    return reinterpret_cast<Stored*>(state[row]);
}

/// Value i of the product of two rows.
GRADWIRE_PORTABLE inline float row_product(RowProduct product, const float* a, const float* b, std::size_t length,
                                           std::size_t i) {
    if (product == RowProduct::real) {
        return a[i] * b[i];
    }
    const std::size_t half = length / 2;
    const float sign = product == RowProduct::complex ? 1.0F : -1.0F;
    return i < half ? (a[i] * b[i]) - (sign * a[i + half] * b[i + half])
                    : (a[i - half] * b[i]) + (sign * a[i] * b[i - half]);
}

}  // namespace gradwire::formulas
