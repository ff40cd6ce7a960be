// The functions that attention and GELU evaluate for every value.
#include <hwy/contrib/math/math-inl.h>

#include "core/backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

/// eˣ for x ≤ 0. It is 0 below e⁻⁴⁰, so that no product with it becomes denormal. NaN stays.
template <class D, class V>
HWY_INLINE V fading(D d, V x) {
    const auto is_tiny = hn::Lt(x, hn::Set(d, -40));
    return hn::IfThenZeroElse(is_tiny, hn::Exp(d, hn::IfThenZeroElse(is_tiny, x)));
}

/// Φ(x), within 3e-7, from `bell` = e^(−x²/2). Abramowitz and Stegun 1964, 26.2.17.
template <class D, class V>
HWY_INLINE V normal_share_below(D d, V x, V bell) {
    const V one = hn::Set(d, 1);
    const V t = hn::Div(one, hn::MulAdd(hn::Set(d, 0.2316419F), hn::Abs(x), one));
    V series = hn::MulAdd(hn::Set(d, 0.5307027145F), t, hn::Set(d, -0.7265760135F));
    series = hn::MulAdd(series, t, hn::Set(d, 0.7107068705F));
    series = hn::MulAdd(series, t, hn::Set(d, -0.142248368F));
    series = hn::MulAdd(series, t, hn::Set(d, 0.127414796F));
    const V tail = hn::Mul(hn::Mul(series, t), bell);
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(one, tail));
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
