// Helpers for the SIMD kernels. Like every -inl.h file it is included once per instruction set, which is what
// Highway's toggle in place of an include guard allows. Those with only one user need no guard.
#if defined(GRADWIRE_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADWIRE_SIMD_INL_H
#undef GRADWIRE_SIMD_INL_H
#else
#define GRADWIRE_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "core/backend/cpu/thread_team.h"
#include "core/backend/vector_ops.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// At most 16 lanes, so that a 32-bit word of flags is always a whole number of vectors.
using Wide = hn::CappedTag<float, 16>;
using Single = hn::CappedTag<float, 1>;

/// Calls step(index) for each index below Count as a constant, so that arrays of vectors can live in registers.
template <std::size_t Count, class Step>
HWY_INLINE void for_each_index(const Step& step) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) HWY_ATTR __attribute__((always_inline)) {
        (step(std::integral_constant<std::size_t, Index>()), ...);
    }(std::make_index_sequence<Count>());
}

/// Calls step(d, i) for vectors that cover begin … end: wide ones, then narrower ones for what is left.
template <class Step>
HWY_INLINE void for_lanes(std::size_t begin, std::size_t end, const Step& step) {
    const hn::CappedTag<float, 4> narrow;
    std::size_t i = begin;
    for (; i + hn::Lanes(Wide()) <= end; i += hn::Lanes(Wide())) {
        step(Wide(), i);
    }
    for (; i + hn::Lanes(narrow) <= end; i += hn::Lanes(narrow)) {
        step(narrow, i);
    }
    for (; i < end; ++i) {
        step(Single(), i);
    }
}

/// Calls step(d, row, i) for vectors that cover a batch, spread over the team.
template <class T, class Step>
HWY_INLINE void for_batch(const ThreadTeam& team, const Rows<T>& shape, const Step& step) {
    for (std::size_t row = 0; row < shape.count; ++row) {
        team.stripes(shape.length, [&](std::size_t begin, std::size_t end) HWY_ATTR {
            const Step local = step;  // Vector stores may alias anything; a copy lets its captures stay in registers.
            for_lanes(begin, end, [&](auto d, std::size_t i) HWY_ATTR { local(d, row, i); });
        });
    }
}

/// Calls step(d, i, bit) for vectors that cover the up to 32 values from `begin` on; `bit` is i − begin.
template <class Step>
HWY_INLINE void for_word(std::size_t begin, std::size_t end, const Step& step) {
    if (HWY_LIKELY(begin + 32 <= end)) {
#pragma GCC unroll 8
        for (std::size_t bit = 0; bit < 32; bit += hn::Lanes(Wide())) {
            step(Wide(), begin + bit, bit);
        }
        return;
    }
    for (std::size_t bit = 0; begin + bit < end; ++bit) {
        step(Single(), begin + bit, bit);
    }
}

/// The lanes of a mask as the low bits of a word.
template <class D, class Mask>
HWY_INLINE std::uint32_t mask_bits(D d, Mask mask) {
    std::array<std::uint8_t, 8> bytes{};
    hn::StoreMaskBits(d, mask, bytes.data());
    return bytes[0] | (std::uint32_t{bytes[1]} << 8U);
}

/// The lanes whose bit of `word`, counted from `first_bit`, is set.
template <class D>
HWY_INLINE auto mask_from_bits(D d, std::uint32_t word, std::size_t first_bit) {
    static constexpr auto bits = [] {
        std::array<std::uint32_t, 32> powers{};
        for (std::uint32_t bit = 0; bit < 32; ++bit) {
            powers[bit] = 1U << bit;
        }
        return powers;
    }();
    const hn::RebindToUnsigned<D> du;
    return hn::RebindMask(d, hn::TestBit(hn::Set(du, word), hn::LoadU(du, bits.data() + first_bit)));
}

/// formulas::magnitude_key on every lane.
template <class D>
HWY_INLINE auto magnitude_keys(D /*d*/, hn::Vec<D> values) {
    return hn::BitCast(hn::RebindToSigned<D>(), hn::Abs(values));
}

template <class D, class V>
HWY_INLINE void add_to(D d, V addend, float* values) {
    hn::StoreU(hn::Add(hn::LoadU(d, values), addend), d, values);
}

/// Adds `addend` to each run of `length` among `count` values.
inline void add_to_rows(const float* addend, std::size_t length, float* values, std::size_t count) {
    for (float* row = values; row < values + count; row += length) {
        for_lanes(0, length, [=](auto d, std::size_t i) HWY_ATTR { add_to(d, hn::LoadU(d, addend + i), row + i); });
    }
}

/// formulas::flush_denormal on every lane.
template <class D, class V>
HWY_INLINE V flush_denormals(D d, V values) {
    return hn::IfThenZeroElse(hn::Lt(hn::Abs(values), hn::Set(d, std::numeric_limits<float>::min())), values);
}

/// formulas::apply_momentum on every lane.
template <class D, class V>
HWY_INLINE V apply_momentum(D d, V gradient, float* velocity, float momentum, bool nesterov) {
    const V rate = hn::Set(d, momentum);
    const V next = flush_denormals(d, hn::Add(hn::Mul(rate, hn::LoadU(d, velocity)), gradient));
    hn::StoreU(next, d, velocity);
    return nesterov ? hn::Add(gradient, hn::Mul(rate, next)) : next;
}

/// Values that are sent as they are.
struct RowValues {
    const float* values;

    template <class D>
    HWY_INLINE auto operator()(D d, std::size_t i) const {
        return hn::LoadU(d, values + i);
    }
    [[nodiscard]] float foresee(std::size_t i) const { return values[i]; }
};

/// One sender's row of an Update.
class RowUpdate {
public:
    RowUpdate(const Update& update, std::size_t row)
        : gradient_(update.gradient[row]),
          weights_(update.weights[row]),
          velocity_(update.velocity[row]),
          wanted_(update.wanted[row]),
          residual_(update.residual[row]),
          decay_(update.decay),
          momentum_(update.momentum),
          carry_(update.carry),
          gain_(update.gain),
          nesterov_(update.nesterov) {}

    /// Updates the lanes from `i` on, and returns what they will send.
    template <class D>
    HWY_INLINE auto operator()(D d, std::size_t i) const {
        // The state comes from the shared cache or from memory, faster than the processor's own prefetching has it.
        constexpr std::size_t ahead = 512;
        for (const float* state : {velocity_, residual_, wanted_}) {
            if (state != nullptr) {
                __builtin_prefetch(state + i + ahead, 1);
            }
        }
        auto p = hn::LoadU(d, gradient_ + i);
        // Before any store: a load waits for a store to the same place in another page.
        const auto residual = residual_ == nullptr ? hn::Zero(d) : hn::LoadU(d, residual_ + i);
        if (weights_ != nullptr) {
            p = hn::Add(p, hn::Mul(hn::Set(d, decay_), hn::LoadU(d, weights_ + i)));
        }
        if (velocity_ != nullptr) {
            p = apply_momentum(d, p, velocity_ + i, momentum_, nesterov_);
        }
        if (wanted_ != nullptr) {
            hn::StoreU(p, d, wanted_ + i);
        }
        if (residual_ != nullptr) {
            p = hn::Add(hn::Mul(hn::Set(d, gain_), p), hn::Mul(hn::Set(d, carry_), residual));
            hn::StoreU(p, d, residual_ + i);
        }
        return p;
    }

    /// About what that will return for one value. It changes nothing.
    [[nodiscard]] float foresee(std::size_t i) const {
        float p = gradient_[i] + (weights_ == nullptr ? 0 : decay_ * weights_[i]);
        if (velocity_ != nullptr) {
            const float next = (momentum_ * velocity_[i]) + p;
            p = nesterov_ ? p + (momentum_ * next) : next;
        }
        return residual_ == nullptr ? p : (gain_ * p) + (carry_ * residual_[i]);
    }

private:
    const float* gradient_;
    const float* weights_;
    float* velocity_;
    float* wanted_;
    float* residual_;
    float decay_;
    float momentum_;
    float carry_;
    float gain_;
    bool nesterov_;
};

/// Σ a[i]·b[i] in double precision.
HWY_INLINE double dot(const ThreadTeam& team, const float* a, const float* b, std::size_t length) {
    return team.sum(length, [=](std::size_t begin, std::size_t end) HWY_ATTR {
        const hn::CappedTag<double, 8> d;
        const hn::Rebind<float, decltype(d)> narrow;
        const std::size_t lanes = hn::Lanes(d);
        const auto add_product = [=](std::size_t at, auto sums) HWY_ATTR {
            return hn::MulAdd(hn::PromoteTo(d, hn::LoadU(narrow, a + at)), hn::PromoteTo(d, hn::LoadU(narrow, b + at)),
                              sums);
        };
        auto even = hn::Zero(d);
        auto odd = hn::Zero(d);
        std::size_t i = begin;
        for (; i + (2 * lanes) <= end; i += 2 * lanes) {
            even = add_product(i, even);
            odd = add_product(i + lanes, odd);
        }
        double sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
        for (; i < end; ++i) {
            sum += static_cast<double>(a[i]) * static_cast<double>(b[i]);
        }
        return sum;
    });
}

/// Fills a Target from `inputs` rows or packets, one cached tile at a time. add(input, begin, end, weight, out)
/// must add weight times the input's values begin … end to out[begin … end]. then(begin, end) follows each tile of a
/// sum.
template <class Add, class Then>
HWY_INLINE void add_tiles(const ThreadTeam& team, std::size_t inputs, const Target& target, const Add& add,
                          const Then& then) {
    team.stripes(target.rows.length, [&](std::size_t first, std::size_t last) HWY_ATTR {
        const float weight = target.weight;
        for (std::size_t input = 0; input < inputs && !target.sums; ++input) {
            add(input, first, last, weight, target.rows[input]);
        }
        float* out = target.rows[0];
        for (std::size_t begin = first; begin < last && target.sums; begin += ThreadTeam::tile) {
            const std::size_t end = std::min(last, begin + ThreadTeam::tile);
            std::fill(out + begin, out + end, 0.0F);
            for (std::size_t input = 0; input < inputs; ++input) {
                add(input, begin, end, 1.0F, out);
            }
            if (weight != 1.0F) {
                std::transform(out + begin, out + end, out + begin, [=](float sum) HWY_ATTR { return weight * sum; });
            }
            then(begin, end);
        }
    });
}

template <class Add>
HWY_INLINE void add_tiles(const ThreadTeam& team, std::size_t inputs, const Target& target, const Add& add) {
    add_tiles(team, inputs, target, add, [](std::size_t /*begin*/, std::size_t /*end*/) {});
}

inline void add_float_range(const float* in, std::size_t begin, std::size_t end, float weight, float* out) {
    for_lanes(begin, end, [=](auto d, std::size_t i) HWY_ATTR {
        add_to(d, hn::Mul(hn::Set(d, weight), hn::LoadU(d, in + i)), out + i);
    });
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
