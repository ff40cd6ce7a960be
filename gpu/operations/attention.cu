#include "gpu/kernels/elementwise.cuh"
#include "gpu/operations/operations.h"

// A thread takes one token of one head, and keeps a band of its results in registers. A warp's threads are
// neighbouring tokens that walk the other tokens together, so each of those is read once for all of them.
namespace gradwire::gpu {
namespace {

constexpr Index band_width = 32;
using Band = portable::array<float, band_width>;

/// Of one query's softmax, for the pass over the keys.
struct Softmax {
    float log_sum;
    float mean_slope;
};

/// The place of one thread.
struct HeadToken {
    enum Part : std::uint8_t { query, key, value };

    __device__ HeadToken(const Attention& shape, Index index)
        : context(static_cast<Index>(shape.context)),
          width(static_cast<Index>(shape.width())),
          own(static_cast<Index>(shape.head_width)),
          token(index % context),
          first_token(index / context / static_cast<Index>(shape.heads) * context),
          column(index / context % static_cast<Index>(shape.heads) * own),
          scale(shape.scale()) {}

    [[nodiscard]] __device__ Index input(Index of, Part part) const {
        return (((3 * (first_token + of)) + part) * width) + column;
    }
    [[nodiscard]] __device__ Index output(Index of) const { return ((first_token + of) * width) + column; }

    [[nodiscard]] __device__ float dot(const float* a, const float* b) const {
        float sum = 0;
#pragma unroll 8
        for (Index i = 0; i < own; ++i) {
            sum = fmaf(a[i], b[i], sum);
        }
        return sum;
    }
    [[nodiscard]] __device__ float score(const float* values, Index of_query, Index of_key) const {
        return scale * dot(values + input(of_query, query), values + input(of_key, key));
    }

    /// sums = kept·sums + weight·values[first …]
    __device__ void add(Band& sums, float kept, float weight, const float* values, Index first) const {
#pragma unroll
        for (Index i = 0; i < band_width; ++i) {
            sums[i] = first + i < own ? fmaf(weight, values[first + i], kept * sums[i]) : 0;
        }
    }
    __device__ void store(const Band& sums, float factor, float* out, Index first) const {
#pragma unroll
        for (Index i = 0; i < band_width; ++i) {
            if (first + i < own) {
                out[first + i] = factor * sums[i];
            }
        }
    }

    Index context;
    Index width;
    Index own;  ///< The head's width.
    Index token;
    Index first_token;
    Index column;
    float scale;
};

/// A softmax's denominator, over the scores so far and relative to their largest.
struct RunningSum {
    float largest = -portable::numeric_limits<float>::max();
    float sum = 0;
    float kept = 0;  ///< What the last score has made of the earlier weights.

    /// Returns the score's weight.
    __device__ float add(float score) {
        const float next = score > largest ? score : largest;
        const float weight = expf(score - next);
        kept = expf(largest - next);
        largest = next;
        sum = (kept * sum) + weight;
        return weight;
    }
};

struct Attend {
    Attention shape;
    ConstBatch input;
    Batch output;

    __device__ void operator()(Index row, Index index) const {
        const HeadToken at(shape, index);
        for (Index first = 0; first < at.own; first += band_width) {
            RunningSum softmax;
            Band sums{};
            for (Index key = 0; key <= at.token; ++key) {
                const float weight = softmax.add(at.score(input[row], at.token, key));
                at.add(sums, softmax.kept, weight, input[row] + at.input(key, HeadToken::value), first);
            }
            at.store(sums, 1 / softmax.sum, output[row] + at.output(at.token), first);
        }
    }
};

struct AttentionSlopes {
    Attention shape;
    Backward pass;

    [[nodiscard]] __device__ Softmax* softmaxes(Index row) const {
        return reinterpret_cast<Softmax*>(pass.workspace[row]);
    }
    /// Of the loss, by the weight that a query gives a key.
    [[nodiscard]] __device__ float slope(const HeadToken& at, Index row, Index query, Index key) const {
        return at.dot(pass.output_gradient[row] + at.output(query), pass.input[row] + at.input(key, HeadToken::value));
    }
};

struct DifferentiateQueries : AttentionSlopes {
    __device__ void operator()(Index row, Index index) const {
        const HeadToken at(shape, index);
        RunningSum running;
        float slopes = 0;
        for (Index key = 0; key <= at.token; ++key) {
            const float weight = running.add(at.score(pass.input[row], at.token, key));
            slopes = (running.kept * slopes) + (weight * slope(at, row, at.token, key));
        }
        const Softmax softmax{running.largest + logf(running.sum), slopes / running.sum};
        softmaxes(row)[index] = softmax;
        for (Index first = 0; first < at.own; first += band_width) {
            Band sums{};
            for (Index key = 0; key <= at.token; ++key) {
                const float weight = expf(at.score(pass.input[row], at.token, key) - softmax.log_sum);
                at.add(sums, 1, weight * (slope(at, row, at.token, key) - softmax.mean_slope),
                       pass.input[row] + at.input(key, HeadToken::key), first);
            }
            at.store(sums, at.scale, pass.input_gradient[row] + at.input(at.token, HeadToken::query), first);
        }
    }
};

struct DifferentiateKeys : AttentionSlopes {
    __device__ void operator()(Index row, Index index) const {
        const HeadToken at(shape, index);
        for (Index first = 0; first < at.own; first += band_width) {
            Band of_key{};
            Band of_value{};
            for (Index query = at.context; query-- > at.token;) {
                const Softmax softmax = softmaxes(row)[index - at.token + query];
                const float weight = expf(at.score(pass.input[row], query, at.token) - softmax.log_sum);
                at.add(of_key, 1, weight * (slope(at, row, query, at.token) - softmax.mean_slope),
                       pass.input[row] + at.input(query, HeadToken::query), first);
                at.add(of_value, 1, weight, pass.output_gradient[row] + at.output(query), first);
            }
            at.store(of_key, at.scale, pass.input_gradient[row] + at.input(at.token, HeadToken::key), first);
            at.store(of_value, 1, pass.input_gradient[row] + at.input(at.token, HeadToken::value), first);
        }
    }
};

std::size_t head_tokens(const Attention& shape) { return shape.examples * shape.heads * shape.context; }

}  // namespace

std::size_t attention_workspace(const Attention& shape) { return head_tokens(shape) * sizeof(Softmax); }

void attend(Stream& stream, const Attention& shape, ConstBatch input, Batch output) {
    for_each(stream, input.count, head_tokens(shape), Attend{shape, input, output});
}

void attend_backward(Stream& stream, const Attention& shape, const Backward& pass) {
    for_each(stream, pass.input.count, head_tokens(shape), DifferentiateQueries{{shape, pass}});
    for_each(stream, pass.input.count, head_tokens(shape), DifferentiateKeys{{shape, pass}});
}

}  // namespace gradwire::gpu
