// Causal attention for one head of one example, a block of queries at a time. Scores are held with a line for each key
// and a lane for each query, so that the softmax never adds across a vector.
#include "core/backend/cpu/exponential-inl.h"
#include "core/backend/cpu/small_product-inl.h"
#include "core/backend/sequence_ops.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

constexpr std::size_t query_block = 2 * hn::MaxLanes(Wide());

class Head {
public:
    static std::size_t workspace_floats(const Attention& shape) {
        return (shape.head_width + (2 * shape.context)) * query_block;
    }

    /// `index` counts the heads of all examples of a row.
    Head(const Attention& shape, std::size_t index, const float* input, float* workspace)
        : context_(shape.context),
          width_(shape.width()),
          own_(shape.head_width),
          scale_(shape.scale()),
          output_offset_((index / shape.heads * context_ * width_) + (index % shape.heads * own_)),
          input_offset_((index / shape.heads * context_ * 3 * width_) + (index % shape.heads * own_)),
          queries_(input + input_offset_),
          weights_(workspace),
          slopes_(weights_ + (context_ * query_block)),
          turned_(slopes_ + (context_ * query_block)) {}

    void forward(float* output) const {
        for (std::size_t begin = 0; begin < context_; begin += query_block) {
            const std::size_t end = std::min(context_, begin + query_block);
            weigh(begin, end);
            mix(weights_, values(), begin, end, output + output_offset_, width_);
        }
    }

    void backward(const float* output_gradient, float* input_gradient) const {
        const float* of_output = output_gradient + output_offset_;
        float* of_queries = input_gradient + input_offset_;
        // The last block has seen every key, so it comes first and overwrites.
        for (std::size_t end = context_, begin = 0; end != 0; end = begin) {
            begin = (end - 1) / query_block * query_block;
            weigh(begin, end);
            score(values(), of_output, width_, 1, begin, end, slopes_);
            differentiate_softmax(end);
            mix(slopes_, keys(), begin, end, of_queries, 3 * width_);
            const bool continues = end != context_;
            multiply_small({slopes_, query_block, 1, queries_ + (begin * 3 * width_), 3 * width_, of_queries + width_,
                            3 * width_, end - begin, continues},
                           end, own_);
            multiply_small({weights_, query_block, 1, of_output + (begin * width_), width_, of_queries + (2 * width_),
                            3 * width_, end - begin, continues},
                           end, own_);
        }
    }

private:
    [[nodiscard]] const float* keys() const { return queries_ + width_; }
    [[nodiscard]] const float* values() const { return queries_ + (2 * width_); }

    /// scores[key][token − begin] = factor·⟨of_keys[key], of_block[token]⟩
    void score(const float* of_keys, const float* of_block, std::size_t stride, float factor, std::size_t begin,
               std::size_t end, float* scores) const {
        if (end - begin < query_block) {
            std::fill_n(turned_, own_ * query_block, 0.0F);
        }
        for (std::size_t token = begin; token < end; ++token) {
            for (std::size_t i = 0; i < own_; ++i) {
                turned_[(i * query_block) + token - begin] = factor * of_block[(token * stride) + i];
            }
        }
        multiply_small({of_keys, 3 * width_, 1, turned_, query_block, scores, query_block, own_}, end, query_block);
    }

    /// out[token] = Σ shares[key][token − begin]·of_keys[key]
    void mix(const float* shares, const float* of_keys, std::size_t begin, std::size_t end, float* out,
             std::size_t stride) const {
        multiply_small({shares, 1, query_block, of_keys, 3 * width_, out + (begin * stride), stride, end}, end - begin,
                       own_);
    }

    void weigh(std::size_t begin, std::size_t end) const {
        score(keys(), queries_, 3 * width_, scale_, begin, end, weights_);
        const Wide d;
        for (std::size_t lane = 0; lane < query_block; lane += hn::Lanes(d)) {
            float* column = weights_ + lane;
            const std::size_t seen = std::min(end, begin + lane + hn::Lanes(d));
            const auto tokens = hn::Iota(d, static_cast<float>(begin + lane));
            const auto hidden = hn::Set(d, -std::numeric_limits<float>::max());
            auto largest = hidden;
            for (std::size_t key = 0; key < seen; ++key) {
                const auto visible = hn::IfThenElse(hn::Lt(tokens, hn::Set(d, static_cast<float>(key))), hidden,
                                                    hn::LoadU(d, column + (key * query_block)));
                hn::StoreU(visible, d, column + (key * query_block));
                largest = hn::Max(largest, visible);
            }
            auto sum = hn::Zero(d);
            for (std::size_t key = 0; key < seen; ++key) {
                const auto weight = fading(d, hn::Sub(hn::LoadU(d, column + (key * query_block)), largest));
                hn::StoreU(weight, d, column + (key * query_block));
                sum = hn::Add(sum, weight);
            }
            const auto share = hn::Div(hn::Set(d, 1), sum);
            for (std::size_t key = 0; key < end; ++key) {
                float* place = column + (key * query_block);
                hn::StoreU(key < seen ? hn::Mul(share, hn::LoadU(d, place)) : hn::Zero(d), d, place);
            }
        }
    }

    /// From the slopes by the weights to those by the products of queries and keys.
    void differentiate_softmax(std::size_t keys) const {
        const Wide d;
        for (std::size_t lane = 0; lane < query_block; lane += hn::Lanes(d)) {
            auto mean = hn::Zero(d);
            for (std::size_t at = lane; at < keys * query_block; at += query_block) {
                mean = hn::MulAdd(hn::LoadU(d, weights_ + at), hn::LoadU(d, slopes_ + at), mean);
            }
            for (std::size_t at = lane; at < keys * query_block; at += query_block) {
                const auto weight = hn::Mul(hn::Set(d, scale_), hn::LoadU(d, weights_ + at));
                hn::StoreU(hn::Mul(weight, hn::Sub(hn::LoadU(d, slopes_ + at), mean)), d, slopes_ + at);
            }
        }
    }

    std::size_t context_;
    std::size_t width_;
    std::size_t own_;  // The head's width.
    float scale_;
    std::size_t output_offset_;
    std::size_t input_offset_;
    const float* queries_;
    float* weights_;  // [context, block]
    float* slopes_;   // The same.
    float* turned_;   // [head's width, block]
};

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
