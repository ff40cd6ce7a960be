// Packing and decoding signs.

#include "core/backend/cpu/simd-inl.h"
#include "core/backend/packets.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

/// Writes one packet from the values that source(d, i) yields.
template <class Source>
HWY_INLINE void pack_sign_row(const ThreadTeam& team, const Source& source, bool scaled, const Packets& packets,
                              std::size_t row) {
    const double magnitudes = team.sum(packets.values, [&](std::size_t first, std::size_t last) HWY_ATTR {
        const Source values = source;
        auto* words = packets.payload<std::uint32_t>(row, 4);
        double sum = 0;
        // Floats add only 512 values before a double takes over, which keeps the mean good to its last bit or two.
        for (std::size_t begin = first; begin < last; begin += 512) {
            auto lane_sums = hn::Zero(Wide());
            for (std::size_t start = begin; start < std::min(last, begin + 512); start += 32) {
                std::uint32_t word = 0;
                auto word_sums = hn::Zero(Wide());
                for_word(start, last, [&](auto d, std::size_t i, std::size_t bit) HWY_ATTR {
                    const auto value = values(d, i);
                    word |= mask_bits(d, hn::Lt(value, hn::Zero(d))) << bit;
                    if constexpr (std::is_same_v<decltype(d), Wide>) {
                        word_sums = hn::Add(word_sums, hn::Abs(value));
                    } else {
                        sum += hn::GetLane(hn::Abs(value));
                    }
                });
                words[start / 32] = word;
                lane_sums = hn::Add(lane_sums, word_sums);
            }
            sum += hn::GetLane(hn::SumOfLanes(Wide(), lane_sums));
        }
        return sum;
    });
    *packets.payload<float>(row) = scaled ? static_cast<float>(magnitudes / std::max(packets.values, 1U)) : 1.0F;
    packets.set_header(row, Format::signs, sign_payload_bytes(packets.values));
}

inline void add_sign_range(const Packets& packets, std::size_t row, std::size_t begin, std::size_t end, float weight,
                           float* out) {
    const float scale = weight * *packets.payload<float>(row);
    const auto* words = packets.payload<std::uint32_t>(row, 4);
    for (std::size_t start = begin; start < end; start += 32) {
        const std::uint32_t word = words[start / 32];
        for_word(start, end, [&](auto d, std::size_t i, std::size_t bit) HWY_ATTR {
            add_to(d, hn::IfThenElse(mask_from_bits(d, word, bit), hn::Set(d, -scale), hn::Set(d, scale)), out + i);
        });
    }
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
