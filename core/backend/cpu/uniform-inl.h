// RandomStream::uniform() for many positions at once.
#if defined(GRADWIRE_UNIFORM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADWIRE_UNIFORM_INL_H
#undef GRADWIRE_UNIFORM_INL_H
#else
#define GRADWIRE_UNIFORM_INL_H
#endif

#include "core/backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

inline void fill_uniform(const RandomStream& random, std::size_t begin, std::size_t count, float* out) {
    for (std::size_t i = 0; i < count; ++i) {
        out[i] = random.uniform(begin + i);
    }
}

#else

/// Philox blocks, each word in the low half of a 64-bit lane. A product is then both of its halves at the cost of one
/// shift, where a compiler would shuffle them back into 32-bit lanes after every round.
class PhiloxLanes {
public:
    using Words = hn::RebindToUnsigned<Wide>;
    using Pairs = hn::Repartition<std::uint64_t, Wide>;

    PhiloxLanes() = default;
    /// The blocks `first`, `first` + 2, and so on.
    HWY_INLINE PhiloxLanes(const philox4x32_ctr_t& counter, std::uint32_t first)
        : words_{hn::Iota(Words(), first), all(counter.v[1]), all(counter.v[2]), all(counter.v[3])} {}

    HWY_INLINE void take_round(const philox4x32_key_t& key) {
        const auto first = hn::BitCast(Words(), hn::MulEven(words_[0], all(PHILOX_M4x32_0)));
        const auto second = hn::BitCast(Words(), hn::MulEven(words_[2], all(PHILOX_M4x32_1)));
        words_ = {hn::Xor(hn::Xor(words_[1], all(key.v[0])), high_halves(second)), second,
                  hn::Xor(hn::Xor(words_[3], all(key.v[1])), high_halves(first)), first};
    }

    /// One word of these blocks and of those between them, in the blocks' order.
    [[nodiscard]] HWY_INLINE hn::Vec<Words> joined_with(const PhiloxLanes& odd, std::size_t word) const {
        return hn::OddEven(hn::BitCast(Words(), hn::ShiftLeft<32>(hn::BitCast(Pairs(), odd.words_[word]))),
                           words_[word]);
    }

private:
    static HWY_INLINE hn::Vec<Words> all(std::uint32_t word) { return hn::Set(Words(), word); }
    static HWY_INLINE hn::Vec<Words> high_halves(hn::Vec<Words> pairs) {
        return hn::BitCast(Words(), hn::ShiftRight<32>(hn::BitCast(Pairs(), pairs)));
    }

    std::array<hn::Vec<Words>, 4> words_;
};

/// out[i] = random.uniform(begin + i) for `count` values, rounded up to 128. `begin` is a multiple of 128.
HWY_FLATTEN inline void fill_uniform(const RandomStream random, std::size_t begin, std::size_t count,
                                     float* HWY_RESTRICT out) {
    const Wide d;
    const philox4x32_ctr_t counter = random.counter(0);
    // A round waits for its products, so several vectors of blocks go through it together.
    constexpr std::size_t vectors = 2;
    for (std::size_t group = 0; group < count; group += 128) {
        for (std::size_t lane = 0; lane < 32; lane += vectors * hn::Lanes(d)) {
            std::array<PhiloxLanes, 2 * vectors> blocks;  // Even and odd ones in turn.
            for_each_index<2 * vectors>([&](auto i) HWY_ATTR {
                blocks[i] = {counter, static_cast<std::uint32_t>(((begin + group) / 4) + lane + (i / 2 * hn::Lanes(d)) +
                                                                 (i % 2))};
            });
            philox4x32_key_t key = random.key();
            for_each_index<RandomStream::philox_rounds>([&](auto /*round*/) HWY_ATTR {
                for_each_index<2 * vectors>([&](auto i) HWY_ATTR { blocks[i].take_round(key); });
                key = {{key.v[0] + PHILOX_W32_0, key.v[1] + PHILOX_W32_1}};
            });
            for_each_index<4 * vectors>([&](auto i) HWY_ATTR {
                const auto words = blocks[i / 4 * 2].joined_with(blocks[(i / 4 * 2) + 1], i % 4);
                const auto top_bits = hn::BitCast(hn::RebindToSigned<Wide>(), hn::ShiftRight<8>(words));
                hn::StoreU(hn::Mul(hn::ConvertTo(d, top_bits), hn::Set(d, 0x1p-24F)), d,
                           out + group + (i % 4 * 32) + lane + (i / 4 * hn::Lanes(d)));
            });
        }
    }
}

#endif

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
