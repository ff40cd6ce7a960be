// A Permutation's values for many positions at once.

#include "core/backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

/// Calls visit(position, order[position]) for begin … end, in order. The positions of a run take their passes through
/// the network together, and those that have landed inside the range leave.
template <class Visit>
HWY_FLATTEN void for_each_permuted(const Permutation order, std::size_t begin, std::size_t end, const Visit& visit) {
    constexpr std::size_t run = 512;
    constexpr std::size_t unit = 64;
    std::array<std::uint32_t, run> values{};
    std::array<std::uint32_t, run + unit> walking{};
    std::array<std::uint32_t, run + unit> places{};
    const hn::RebindToUnsigned<Wide> d;
    for (std::size_t first = begin; first < end; first += run) {
        const std::size_t count = std::min(run, end - first);
        for (std::uint32_t i = 0; i < run; ++i) {
            walking[i] = static_cast<std::uint32_t>(first) + i;
            places[i] = i;
        }
        for (std::size_t left = count; left != 0;) {
            for (std::size_t block = 0; block < left; block += unit) {
                for (std::size_t i = block; i < block + unit; ++i) {
                    walking[i] = order.scramble(walking[i]);
                }
            }
            for (std::size_t i = 0; i < left; ++i) {
                values[places[i]] = walking[i];
            }
            std::size_t outside = 0;
            for (std::size_t i = 0; i < left; i += hn::Lanes(d)) {
                const auto value = hn::LoadU(d, &walking[i]);
                const auto place = hn::LoadU(d, &places[i]);
                const auto goes_on = hn::And(hn::FirstN(d, left - i), hn::Gt(value, hn::Set(d, order.last())));
                hn::StoreU(hn::Compress(value, goes_on), d, &walking[outside]);
                hn::StoreU(hn::Compress(place, goes_on), d, &places[outside]);
                outside += hn::CountTrue(d, goes_on);
            }
            left = outside;
        }
        for (std::size_t i = 0; i < count; ++i) {
            visit(first + i, order.rotate(values[i]));
        }
    }
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
