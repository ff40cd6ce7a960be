#include <algorithm>
#include <cmath>

#include "core/backend/cpu/operations.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backend/cpu/sequence_ops.cpp"
#include <hwy/foreach_target.h>

#include "core/backend/cpu/attention-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {
namespace {

/// Σ term(d, i) over `length` values.
template <class Term>
HWY_INLINE float sum_lanes(std::size_t length, const Term& term) {
    const Wide d;
    auto sums = hn::Zero(d);
    std::size_t i = 0;
    for (; i + hn::Lanes(d) <= length; i += hn::Lanes(d)) {
        sums = hn::Add(sums, term(d, i));
    }
    float sum = hn::GetLane(hn::SumOfLanes(d, sums));
    for (; i < length; ++i) {
        sum += hn::GetLane(term(Single(), i));
    }
    return sum;
}

/// One token's values under layer norm.
struct NormedToken {
    const float* values;
    float mean;
    float gain;

    template <class D>
    HWY_INLINE auto operator()(D d, std::size_t i) const {
        return hn::Mul(hn::Sub(hn::LoadU(d, values + i), hn::Set(d, mean)), hn::Set(d, gain));
    }
};

NormedToken normed_token(const LayerNorm& shape, ConstBatch input, std::size_t row, std::size_t token) {
    return {input[row] + (token * shape.width), shape.moments[row][2 * token], shape.moments[row][(2 * token) + 1]};
}

template <class D, class V>
HWY_INLINE V bell_at(D d, V x) {
    return fading(d, hn::Mul(hn::Mul(x, x), hn::Set(d, -0.5F)));
}

class CpuSequenceOps final : public SequenceOps {
public:
    explicit CpuSequenceOps(const ThreadTeam& team) : team_(team) {}

    void load_windows(const Tokens& text, Rows<const std::uint32_t> starts, std::size_t context, Batch tokens,
                      Rows<std::int32_t> labels) override {
        for (std::size_t row = 0; row < starts.count; ++row) {
            for (std::size_t example = 0; example < starts.length; ++example) {
                std::uint32_t token = text.at(starts[row][example]);
                for (std::size_t i = 0; i < context; ++i) {
                    tokens[row][(example * context) + i] = static_cast<float>(token);
                    token = text.at(starts[row][example] + i + 1);
                    labels[row][(example * context) + i] = static_cast<std::int32_t>(token);
                }
            }
        }
    }

    void embed(const TokenEmbedding& shape, ConstBatch table, ConstBatch positions, Batch output) override {
        for_each_token(output, shape.width, [&](std::size_t row, std::size_t token) HWY_ATTR {
            const float* meaning = table[row] + (static_cast<std::size_t>(shape.tokens[row][token]) * shape.width);
            const float* place = positions[row] + (token % shape.context * shape.width);
            float* out = output[row] + (token * shape.width);
            for_lanes(0, shape.width, [=](auto d, std::size_t i) HWY_ATTR {
                hn::StoreU(hn::Add(hn::LoadU(d, meaning + i), hn::LoadU(d, place + i)), d, out + i);
            });
        });
    }

    void embed_backward(const TokenEmbedding& shape, ConstBatch output_gradient, Batch table_gradient,
                        Batch position_gradient) override {
        for (std::size_t row = 0; row < output_gradient.count; ++row) {
            std::fill_n(position_gradient[row], position_gradient.length, 0.0F);
            for (std::size_t token = 0; token < shape.tokens.length; ++token) {
                const float* slopes = output_gradient[row] + (token * shape.width);
                const auto line = static_cast<std::size_t>(shape.tokens[row][token]);
                add_to_rows(slopes, shape.width, table_gradient[row] + (line * shape.width), shape.width);
                add_to_rows(slopes, shape.width, position_gradient[row] + (token % shape.context * shape.width),
                            shape.width);
            }
        }
    }

    void layer_norm(const LayerNorm& shape, ConstBatch input, ConstBatch weights, ConstBatch bias,
                    Batch output) override {
        const std::size_t width = shape.width;
        const float share = 1 / static_cast<float>(width);
        for_each_token(input, width, [&](std::size_t row, std::size_t token) HWY_ATTR {
            NormedToken normed{input[row] + (token * width), 0, 1};
            normed.mean = share * sum_lanes(width, normed);
            const float squares =
                sum_lanes(width, [=](auto d, std::size_t i) HWY_ATTR { return hn::Mul(normed(d, i), normed(d, i)); });
            normed.gain = 1 / std::sqrt((share * squares) + shape.epsilon);
            shape.moments[row][2 * token] = normed.mean;
            shape.moments[row][(2 * token) + 1] = normed.gain;
            for_lanes(0, width,
                      [=, out = output[row] + (token * width), gains = weights[row], shifts = bias[row]](
                          auto d, std::size_t i) HWY_ATTR {
                          const auto shift = shifts == nullptr ? hn::Zero(d) : hn::LoadU(d, shifts + i);
                          hn::StoreU(hn::MulAdd(normed(d, i), hn::LoadU(d, gains + i), shift), d, out + i);
                      });
        });
    }

    void layer_norm_backward(const LayerNorm& shape, const Backward& pass) override {
        differentiate_gains(shape, pass);
        const std::size_t width = shape.width;
        const float share = 1 / static_cast<float>(width);
        for_each_token(pass.input_gradient, width, [&](std::size_t row, std::size_t token) HWY_ATTR {
            const NormedToken normed = normed_token(shape, pass.input, row, token);
            const auto slope =
                [slopes = pass.output_gradient[row] + (token * width), gains = pass.weights[row]](auto d, std::size_t i)
                    HWY_ATTR { return hn::Mul(hn::LoadU(d, slopes + i), hn::LoadU(d, gains + i)); };
            const float mean = share * sum_lanes(width, slope);
            const float along = share * sum_lanes(width, [=](auto d, std::size_t i)
                                                             HWY_ATTR { return hn::Mul(slope(d, i), normed(d, i)); });
            for_lanes(0, width, [=, out = pass.input_gradient[row] + (token * width)](auto d, std::size_t i) HWY_ATTR {
                const auto common = hn::MulAdd(hn::Set(d, along), normed(d, i), hn::Set(d, mean));
                hn::StoreU(hn::Mul(hn::Set(d, normed.gain), hn::Sub(slope(d, i), common)), d, out + i);
            });
        });
    }

    void gelu(ConstBatch input, Batch output) override {
        for_batch(team_, output, [=](auto d, std::size_t row, std::size_t i) HWY_ATTR {
            const auto x = hn::LoadU(d, input[row] + i);
            hn::StoreU(hn::Mul(x, normal_share_below(d, x, bell_at(d, x))), d, output[row] + i);
        });
    }

    void gelu_backward(ConstBatch input, ConstBatch output_gradient, Batch input_gradient) override {
        for_batch(team_, input_gradient, [=](auto d, std::size_t row, std::size_t i) HWY_ATTR {
            const auto x = hn::LoadU(d, input[row] + i);
            const auto bell = bell_at(d, x);
            const auto slope = hn::MulAdd(hn::Mul(x, hn::Set(d, 0.3989422804F)), bell, normal_share_below(d, x, bell));
            hn::StoreU(hn::Mul(slope, hn::LoadU(d, output_gradient[row] + i)), d, input_gradient[row] + i);
        });
    }

    [[nodiscard]] std::size_t attention_workspace(const Attention& shape) const override {
        return std::min(team_.size(), parts_of(shape)) * Head::workspace_floats(shape) * sizeof(float);
    }

    void attend(const Attention& shape, ConstBatch input, Batch output, Workspace workspace) override {
        for_each_head(shape, input, workspace,
                      [&](const Head& head, std::size_t row) HWY_ATTR { head.forward(output[row]); });
    }

    void attend_backward(const Attention& shape, const Backward& pass) override {
        for_each_head(shape, pass.input, pass.workspace, [&](const Head& head, std::size_t row) HWY_ATTR {
            head.backward(pass.output_gradient[row], pass.input_gradient[row]);
        });
    }

private:
    static std::size_t parts_of(const Attention& shape) {
        return std::min<std::size_t>(shape.examples * shape.heads, 32);
    }

    template <class Visit>
    void for_each_head(const Attention& shape, ConstBatch input, Workspace workspace, const Visit& visit) const {
        const std::size_t parts = parts_of(shape);
        for (std::size_t row = 0; row < input.count; ++row) {
            team_.deal(parts, [&](std::size_t part, std::size_t slot) HWY_ATTR {
                float* room = reinterpret_cast<float*>(workspace[row]) + (slot * Head::workspace_floats(shape));
                for (std::size_t index = part; index < shape.examples * shape.heads; index += parts) {
                    visit(Head(shape, index, input[row], room), row);
                }
            });
        }
    }

    template <class T, class Visit>
    void for_each_token(Rows<T> values, std::size_t width, const Visit& visit) const {
        for (std::size_t row = 0; row < values.count; ++row) {
            team_.stripes(values.length, [&](std::size_t begin, std::size_t end) HWY_ATTR {
                for (std::size_t token = ceil_div(begin, width), last = ceil_div(end, width); token < last; ++token) {
                    visit(row, token);
                }
            });
        }
    }

    /// Threads take bands of columns, so that each sum runs over the tokens in order.
    void differentiate_gains(const LayerNorm& shape, const Backward& pass) const {
        constexpr std::size_t band = 128;
        for (std::size_t row = 0; row < pass.input.count; ++row) {
            team_.deal(ceil_div(shape.width, band), [&](std::size_t index, std::size_t /*slot*/) HWY_ATTR {
                const std::size_t begin = index * band;
                const std::size_t count = std::min(band, shape.width - begin);
                std::array<float, band> of_weights{};
                std::array<float, band> of_bias{};
                for (std::size_t token = 0; token < pass.input.length / shape.width; ++token) {
                    const NormedToken normed = normed_token(shape, pass.input, row, token);
                    const float* slopes = pass.output_gradient[row] + (token * shape.width) + begin;
                    for_lanes(0, count, [&](auto d, std::size_t i) HWY_ATTR {
                        add_to(d, hn::Mul(hn::LoadU(d, slopes + i), normed(d, begin + i)), &of_weights[i]);
                        add_to(d, hn::LoadU(d, slopes + i), &of_bias[i]);
                    });
                }
                std::copy_n(of_weights.begin(), count, pass.weight_gradient[row] + begin);
                if (pass.bias_gradient) {
                    std::copy_n(of_bias.begin(), count, pass.bias_gradient[row] + begin);
                }
            });
        }
    }

    const ThreadTeam& team_;
};

void add_sequence_ops(const ThreadTeam& team, Backend::Operations& all) {
    all.sequences = std::make_unique<CpuSequenceOps>(team);
}

}  // namespace
}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
GRADWIRE_FOR_BEST_TARGET(add_sequence_ops)
#endif
