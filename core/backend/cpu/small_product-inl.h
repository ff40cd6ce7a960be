// The inner loop of attention and of Winograd's convolution.
#if defined(GRADWIRE_SMALL_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADWIRE_SMALL_PRODUCT_INL_H
#undef GRADWIRE_SMALL_PRODUCT_INL_H
#else
#define GRADWIRE_SMALL_PRODUCT_INL_H
#endif

#include "core/backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

/// Products this small and this many would spend more time in a library's packing than in their arithmetic.
struct SmallProduct {
    const float* a;
    std::size_t a_line;  ///< From one line of the result to the next,
    std::size_t a_term;  ///< and from one term of a sum to the next.
    const float* b;
    std::size_t b_term;
    float* c;
    std::size_t c_line;
    std::size_t terms;
    bool continues = false;  ///< The sums start from what `c` holds.
    bool adds = false;       ///< They start from 0 and are added to it, which rounds less over many calls.

    template <std::size_t Lines, std::size_t Vectors, class D>
    HWY_INLINE void block(D d, std::size_t line, std::size_t column) const {
        std::array<hn::Vec<D>, Lines * Vectors> sums;
        const auto place = [&](std::size_t index) HWY_ATTR {
            return c + ((line + (index / Vectors)) * c_line) + column + (index % Vectors * hn::Lanes(d));
        };
        for_each_index<Lines * Vectors>(
            [&](auto index) HWY_ATTR { sums[index] = continues ? hn::LoadU(d, place(index)) : hn::Zero(d); });
        const float* left = a + (line * a_line);
        const float* right = b + column;
        for (std::size_t term = 0; term < terms; ++term, left += a_term, right += b_term) {
            for_each_index<Lines * Vectors>([&](auto index) HWY_ATTR {
                sums[index] = hn::MulAdd(hn::Set(d, left[index / Vectors * a_line]),
                                         hn::LoadU(d, right + (index % Vectors * hn::Lanes(d))), sums[index]);
            });
        }
        for_each_index<Lines * Vectors>([&](auto index) HWY_ATTR {
            hn::StoreU(adds ? hn::Add(sums[index], hn::LoadU(d, place(index))) : sums[index], d, place(index));
        });
    }

    template <std::size_t Vectors, class D>
    HWY_INLINE void band(D d, std::size_t lines, std::size_t column) const {
        constexpr std::size_t most = Vectors == 1 || HWY_TARGET == HWY_AVX3 ? 8 : 6;  // What the registers hold.
        std::size_t line = 0;
        for (; line + most <= lines && line + most + 2 != lines; line += most) {
            block<most, Vectors>(d, line, column);
        }
        for (; line + 4 <= lines; line += 4) {
            block<4, Vectors>(d, line, column);
        }
        for (; line < lines; ++line) {
            block<1, Vectors>(d, line, column);
        }
    }
};

HWY_NOINLINE HWY_FLATTEN inline void multiply_small(const SmallProduct product, std::size_t lines,
                                                    std::size_t columns) {
    std::size_t column = 0;
    for (; column + (2 * hn::Lanes(Wide())) <= columns; column += 2 * hn::Lanes(Wide())) {
        product.band<2>(Wide(), lines, column);
    }
    for_lanes(column, columns, [&](auto d, std::size_t rest) HWY_ATTR { product.band<1>(d, lines, rest); });
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
