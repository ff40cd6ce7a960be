// Exact top-k: a sample suggests a threshold, one pass keeps what reaches it, and only that is ranked.

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "core/backend/cpu/simd-inl.h"
#include "core/backend/formulas.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

inline std::size_t count_above(std::span<const std::int32_t> keys, std::int32_t limit) {
    std::uint32_t count = 0;
    for (const std::int32_t key : keys) {
        count += key > limit ? 1 : 0;
    }
    return count;
}

struct RankedKey {
    std::int32_t key;
    std::size_t larger;  ///< How many keys exceed it.
};

/// The key at place `rank` from the largest, counted from 0. Overwrites the keys. Halving the range of keys takes more
/// passes than a quickselect, but they are vectorized and have no branch to mispredict.
inline RankedKey ranked_key(std::span<std::int32_t> keys, std::size_t rank) {
    std::int32_t low = std::numeric_limits<std::int32_t>::max();
    std::int32_t high = 0;
    for (const std::int32_t key : keys) {
        low = std::min(low, key);
        high = std::max(high, key);
    }
    std::size_t above_high = 0;
    std::size_t from_low = keys.size();
    std::size_t dropped_above = 0;
    while (low < high) {
        const std::int32_t middle = low + ((high - low) / 2);
        if (const std::size_t above = dropped_above + count_above(keys, middle); above > rank) {
            low = middle + 1;
            from_low = above;
        } else {
            high = middle;
            above_high = above;
        }
        if (8 * (from_low - above_high) < keys.size()) {
            std::size_t kept = 0;
            for (const std::int32_t key : keys) {
                keys[kept] = key;
                kept += static_cast<std::size_t>(key >= low) & static_cast<std::size_t>(key <= high);
            }
            keys = keys.first(kept);
            dropped_above = above_high;
        }
    }
    return {low, above_high};
}

/// A key that k values almost surely reach, and not many more.
template <class Source>
std::int32_t sampled_threshold(const Source& source, std::size_t length, std::size_t k, std::int32_t* keys) {
    const std::size_t samples = std::clamp<std::size_t>(length / 128, 256, 8192);
    const std::size_t spacing = length / samples;
    const double expected = static_cast<double>(k * samples) / static_cast<double>(length);
    const auto rank = static_cast<std::size_t>(expected + (3 * std::sqrt(expected)) + 2);
    if (spacing < 2 || rank >= samples) {
        return 0;
    }
    for (std::size_t sample = 0; sample < samples; ++sample) {
        // Even spacing could follow one column of a matrix.
        const std::size_t shift = (((sample * 0x9E3779B9U) & 0xFFFFFFFFU) * spacing) >> 32U;
        keys[sample] = formulas::magnitude_key(source.foresee((sample * spacing) + shift));
    }
    return ranked_key({keys, samples}, rank).key;
}

/// The numbers of the lanes that are true, and then anything. Without AVX-512, Highway 1.0's Compress has such a table
/// too, but copies it to the stack at every call.
template <class D>
HWY_INLINE hn::Vec<D> true_lanes(D d, hn::Mask<D> mask) {
    if constexpr (hn::MaxLanes(D()) > 8) {
        return hn::Compress(hn::Iota(d, 0), mask);
    } else {
        static constexpr auto lanes_by_mask = [] {
            std::array<std::array<std::uint32_t, 8>, 256> table{};
            for (std::uint32_t bits = 0; bits < table.size(); ++bits) {
                for (std::uint32_t rest = bits, place = 0; rest != 0; rest &= rest - 1) {
                    table[bits][place++] = static_cast<std::uint32_t>(std::countr_zero(rest));
                }
            }
            return table;
        }();
        std::array<std::uint8_t, 8> bits{};
        hn::StoreMaskBits(d, mask, bits.data());
        return hn::LoadU(d, lanes_by_mask[bits[0]].data());
    }
}

/// Indices in order, with their keys. Each list has room for all values.
struct Candidates {
    std::uint32_t* indices;
    std::int32_t* keys;
};

/// Takes begin … end from the source, which leaves them in `values`. Lists from `begin` on those whose keys reach the
/// threshold, and returns how many.
template <class Source>
std::size_t collect_stripe(const Source source, const float* values, std::size_t begin, std::size_t end,
                           std::int32_t threshold, const Candidates list) {
    std::size_t next = begin;
    for (std::size_t first = begin; first < end; first += ThreadTeam::tile) {
        const std::size_t before = next;
        // A whole vector is stored each time, and fits because `next` never exceeds i.
        for_lanes(first, std::min(end, first + ThreadTeam::tile), [&](auto d, std::size_t i) HWY_ATTR {
            const hn::RebindToSigned<decltype(d)> di;
            const hn::RebindToUnsigned<decltype(d)> du;
            const auto keys = magnitude_keys(d, source(d, i));
            const auto reached = hn::RebindMask(du, hn::Gt(keys, hn::Set(di, threshold - 1)));
            hn::StoreU(hn::Add(true_lanes(du, reached), hn::Set(du, static_cast<std::uint32_t>(i))), du,
                       list.indices + next);
            next += hn::CountTrue(du, reached);
        });
        for (std::size_t candidate = before; candidate < next; ++candidate) {
            list.keys[candidate] = formulas::magnitude_key(values[list.indices[candidate]]);
        }
    }
    return next - begin;
}

template <class Source>
std::size_t collect_candidates(const ThreadTeam& team, const Source& source, std::span<const float> values,
                               std::int32_t threshold, const Candidates& list) {
    const std::size_t stripe = ThreadTeam::stripe_length(values.size());
    std::array<std::size_t, ThreadTeam::most_stripes> counts{};
    team.stripes(values.size(), [&](std::size_t begin, std::size_t end) HWY_ATTR {
        counts[begin / stripe] = collect_stripe(source, values.data(), begin, end, threshold, list);
    });
    std::size_t count = 0;
    for (std::size_t begin = 0; begin < values.size(); begin += stripe) {
        const std::size_t found = counts[begin / stripe];
        std::memmove(list.indices + count, list.indices + begin, 4 * found);
        std::memmove(list.keys + count, list.keys + begin, 4 * found);
        count += found;
    }
    return count;
}

/// Each value is taken from the source once, and then lies in `values`. The workspace holds 8 bytes per value.
template <class Source>
void pack_largest_row(const ThreadTeam& team, const Source& source, std::span<const float> values, std::size_t k,
                      const Packets& packets, std::size_t row, std::byte* workspace) {
    packets.set_header(row, Format::sparse, sparse_payload_bytes(k));
    auto* indices = reinterpret_cast<std::uint32_t*>(workspace);
    auto* keys = reinterpret_cast<std::int32_t*>(indices + values.size());
    const std::int32_t threshold = k == 0 ? 0 : sampled_threshold(source, values.size(), k, keys);
    std::size_t candidates = collect_candidates(team, source, values, threshold, {indices, keys});
    if (k == 0) {
        return;
    }
    if (candidates < k) {
        candidates = collect_candidates(team, RowValues{values.data()}, values, 0, {indices, keys});
    }
    const auto [smallest, larger] = ranked_key({keys, candidates}, k - 1);
    auto ties_left = static_cast<std::ptrdiff_t>(k - larger);
    auto* sent_indices = packets.payload<std::uint32_t>(row);
    auto* sent_values = packets.payload<float>(row, 4 * k);
    // Each candidate is written and then kept or overwritten: a branch here would be a coin toss.
    for (std::size_t candidate = 0, sent = 0; sent < k; ++candidate) {
        __builtin_prefetch(&values[indices[std::min(candidate + 24, candidates - 1)]], 1);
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
