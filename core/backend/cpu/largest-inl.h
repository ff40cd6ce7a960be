// Exact top-k: a sample suggests a threshold, one pass keeps what reaches it, and only that is ranked.
#if defined(GRADWIRE_LARGEST_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADWIRE_LARGEST_INL_H
#undef GRADWIRE_LARGEST_INL_H
#else
#define GRADWIRE_LARGEST_INL_H
#endif

#include <cmath>
#include <span>

#include "core/backend/cpu/simd-inl.h"
#include "core/backend/formulas.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

/// The key at place `rank` from the largest, counted from 0. Reorders the keys.
inline std::int32_t ranked_key(std::span<std::int32_t> keys, std::size_t rank) {
    const auto place = keys.begin() + static_cast<std::ptrdiff_t>(rank);
    std::nth_element(keys.begin(), place, keys.end(), std::greater{});
    return *place;
}

/// A key that k values almost surely reach, and not many more.
inline std::int32_t sampled_threshold(std::span<const float> values, std::size_t k, std::int32_t* keys) {
    const std::size_t samples = std::clamp<std::size_t>(values.size() / 64, 256, 16384);
    const std::size_t spacing = values.size() / samples;
    const double expected = static_cast<double>(k * samples) / static_cast<double>(values.size());
    const auto rank = static_cast<std::size_t>(expected + (3 * std::sqrt(expected)) + 2);
    if (spacing < 2 || rank >= samples) {
        return 0;
    }
    for (std::size_t sample = 0; sample < samples; ++sample) {
        // Even spacing could follow one column of a matrix.
        const std::size_t shift = (((sample * 0x9E3779B9U) & 0xFFFFFFFFU) * spacing) >> 32U;
        keys[sample] = formulas::magnitude_key(values[(sample * spacing) + shift]);
    }
    return ranked_key({keys, samples}, rank);
}

/// Lists, in order, the indices whose keys reach the threshold, and their keys. Returns how many.
inline std::size_t collect_candidates(std::span<const float> values, std::int32_t threshold, std::uint32_t* indices,
                                      std::int32_t* keys) {
    std::size_t count = 0;
    for (std::size_t begin = 0; begin < values.size(); begin += 64) {
        std::uint64_t hits = 0;
        for (std::size_t half = 0; half < 64; half += 32) {
            for_word(begin + half, values.size(), [&](auto d, std::size_t i, std::size_t bit) HWY_ATTR {
                const hn::RebindToSigned<decltype(d)> di;
                const auto reached = hn::Gt(magnitude_keys(d, &values[i]), hn::Set(di, threshold - 1));
                hits |= std::uint64_t{mask_bits(di, reached)} << (half + bit);
            });
        }
        for (; hits != 0; hits &= hits - 1, ++count) {
            indices[count] = static_cast<std::uint32_t>(begin) + static_cast<std::uint32_t>(std::countr_zero(hits));
            keys[count] = formulas::magnitude_key(values[indices[count]]);
        }
    }
    return count;
}

/// The workspace holds 8 bytes per value.
inline void pack_largest_row(std::span<const float> values, std::size_t k, const Packets& packets, std::size_t row,
                             std::byte* workspace) {
    packets.set_header(row, Format::sparse, sparse_payload_bytes(k));
    if (k == 0) {
        return;
    }
    auto* indices = reinterpret_cast<std::uint32_t*>(workspace);
    auto* keys = reinterpret_cast<std::int32_t*>(indices + values.size());
    std::size_t candidates = collect_candidates(values, sampled_threshold(values, k, keys), indices, keys);
    if (candidates < k) {
        candidates = collect_candidates(values, 0, indices, keys);
    }
    const std::int32_t smallest = ranked_key({keys, candidates}, k - 1);
    auto ties_left = std::count(keys, keys + k, smallest);
    auto* sent_indices = packets.payload<std::uint32_t>(row);
    auto* sent_values = packets.payload<float>(row, 4 * k);
    // Each candidate is written and then kept or overwritten: a branch here would be a coin toss.
    for (std::size_t candidate = 0, sent = 0; sent < k; ++candidate) {
        sent_indices[sent] = indices[candidate];
        sent_values[sent] = values[indices[candidate]];
        const std::int32_t key = formulas::magnitude_key(sent_values[sent]);
        sent += static_cast<std::size_t>(key > smallest);
        if (key == smallest && ties_left-- > 0) {
            ++sent;
        }
    }
}

inline void add_sparse_range(const Packets& packets, std::size_t row, std::size_t begin, std::size_t end, float weight,
                             float* out) {
    const std::size_t k = packets.header(row).payload_bytes / 8;
    const auto* indices = packets.payload<std::uint32_t>(row);
    const auto* values = packets.payload<float>(row, 4 * k);
    for (auto j = static_cast<std::size_t>(std::lower_bound(indices, indices + k, begin) - indices);
         j < k && indices[j] < end; ++j) {
        out[indices[j]] += weight * values[j];
    }
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
