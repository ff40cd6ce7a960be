// Batch and group normalization of one set of [rows, channels] values.

#include <numeric>

#include "core/backend/cpu/simd-inl.h"
#include "core/backend/layer_ops.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

/// Calls step(d, channel, begin, end) so that each vector of channels goes down a block of rows that stays in cache.
/// Its values are at begin, begin + channels, … below end.
template <class Step>
HWY_INLINE void for_column_blocks(std::size_t rows, std::size_t channels, const Step& step) {
    const std::size_t block = std::max<std::size_t>(8, 1024 / channels);
    for (std::size_t first = 0; first < rows; first += block) {
        const std::size_t end = std::min(rows, first + block) * channels;
        for_lanes(0, channels,
                  [&](auto d, std::size_t channel) HWY_ATTR { step(d, channel, (first * channels) + channel, end); });
    }
}

/// sums[c] = Σ over rows of term(d, channel, index). Adding block by block keeps the rounding error small.
template <class Term>
HWY_INLINE void sum_down(std::size_t rows, std::size_t channels, float* sums, const Term& term) {
    std::fill_n(sums, channels, 0.0F);
    for_column_blocks(rows, channels, [&](auto d, std::size_t channel, std::size_t begin, std::size_t end) HWY_ATTR {
        auto sum = hn::Zero(d);
        for (std::size_t i = begin; i < end; i += channels) {
            sum = hn::Add(sum, term(d, channel, i));
        }
        add_to(d, sum, sums + channel);
    });
}

/// Turns sums per channel into the mean of each channel's group.
inline void average_groups(const Normalization& shape, float* sums) {
    const std::size_t width = shape.group_channels();
    for (float* group = sums; group < sums + shape.channels; group += width) {
        const double mean = std::accumulate(group, group + width, 0.0) / static_cast<double>(width * shape.rows);
        std::fill_n(group, width, static_cast<float>(mean));
    }
}

inline void set_moments(const Normalization& shape, const float* input, float* statistics) {
    sum_down(shape.rows, shape.channels, statistics,
             [=](auto d, std::size_t /*channel*/, std::size_t i) HWY_ATTR { return hn::LoadU(d, input + i); });
    average_groups(shape, statistics);
    sum_down(shape.rows, shape.channels, statistics + shape.channels,
             [=](auto d, std::size_t channel, std::size_t i) HWY_ATTR {
                 const auto centred = hn::Sub(hn::LoadU(d, input + i), hn::LoadU(d, statistics + channel));
                 return hn::Mul(centred, centred);
             });
    average_groups(shape, statistics + shape.channels);
}

template <class D>
HWY_INLINE auto inverse_deviation(D d, const Normalization& shape, const float* statistics, std::size_t channel) {
    const auto variance = hn::LoadU(d, statistics + shape.channels + channel);
    return hn::Div(hn::Set(d, 1.0F), hn::Sqrt(hn::Add(variance, hn::Set(d, shape.epsilon))));
}

inline void normalize_set(const Normalization shape, const float* input, const float* statistics, const float* weights,
                          const float* bias, float* output) {
    for_column_blocks(
        shape.rows, shape.channels, [=](auto d, std::size_t channel, std::size_t begin, std::size_t end) HWY_ATTR {
            const auto mean = hn::LoadU(d, statistics + channel);
            const auto gain =
                hn::Mul(inverse_deviation(d, shape, statistics, channel), hn::LoadU(d, weights + channel));
            const auto shift = hn::LoadU(d, bias + channel);
            for (std::size_t i = begin; i < end; i += shape.channels) {
                hn::StoreU(hn::MulAdd(hn::Sub(hn::LoadU(d, input + i), mean), gain, shift), d, output + i);
            }
        });
}

/// Adds one set's share to the gradients of weights and bias. With u the standardized input and s = weight·dy,
/// dx = (s − mean(s) − u·mean(s·u)) / deviation.
inline void normalize_set_backward(const Normalization shape, const float* statistics, const Backward& pass,
                                   std::size_t row, std::size_t set) {
    const std::size_t offset = set * shape.rows * shape.channels;
    const float* input = pass.input[row] + offset;
    const float* slopes = pass.output_gradient[row] + offset;
    const float* weights = pass.weights[row];
    auto* mean_slope = reinterpret_cast<float*>(pass.workspace[row]);
    float* mean_product = mean_slope + shape.channels;
    const auto centred = [=](auto d, std::size_t channel, std::size_t i)
                             HWY_ATTR { return hn::Sub(hn::LoadU(d, input + i), hn::LoadU(d, statistics + channel)); };
    std::fill_n(mean_slope, 2 * shape.channels, 0.0F);
    for_column_blocks(shape.rows, shape.channels,
                      [=](auto d, std::size_t channel, std::size_t begin, std::size_t end) HWY_ATTR {
                          auto sum = hn::Zero(d);
                          auto product = hn::Zero(d);
                          for (std::size_t i = begin; i < end; i += shape.channels) {
                              const auto slope = hn::LoadU(d, slopes + i);
                              sum = hn::Add(sum, slope);
                              product = hn::Add(product, hn::Mul(slope, centred(d, channel, i)));
                          }
                          add_to(d, sum, mean_slope + channel);
                          add_to(d, product, mean_product + channel);
                      });
    for (std::size_t channel = 0; channel < shape.channels; ++channel) {
        mean_product[channel] *= hn::GetLane(inverse_deviation(Single(), shape, statistics, channel));
        pass.bias_gradient[row][channel] += mean_slope[channel];
        pass.weight_gradient[row][channel] += mean_product[channel];
        mean_slope[channel] *= weights[channel];
        mean_product[channel] *= weights[channel];
    }
    if (!pass.input_gradient) {
        return;
    }
    average_groups(shape, mean_slope);
    average_groups(shape, mean_product);
    float* out = pass.input_gradient[row] + offset;
    for_column_blocks(shape.rows, shape.channels,
                      [=](auto d, std::size_t channel, std::size_t begin, std::size_t end) HWY_ATTR {
                          const auto inverse = inverse_deviation(d, shape, statistics, channel);
                          const auto gain = hn::Mul(inverse, hn::LoadU(d, weights + channel));
                          const auto shift = hn::Mul(inverse, hn::LoadU(d, mean_slope + channel));
                          const auto pull = hn::Mul(hn::Mul(inverse, inverse), hn::LoadU(d, mean_product + channel));
                          for (std::size_t i = begin; i < end; i += shape.channels) {
                              const auto direct = hn::MulSub(gain, hn::LoadU(d, slopes + i), shift);
                              hn::StoreU(hn::NegMulAdd(pull, centred(d, channel, i), direct), d, out + i);
                          }
                      });
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
