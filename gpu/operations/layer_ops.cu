#include "gpu/kernels/elementwise.cuh"
#include "gpu/kernels/image.cuh"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

struct Windows {
    explicit Windows(const Pooling& shape)
        : in(shape.in),
          out(shape.out),
          stride(shape.stride),
          height(to_index(shape.window_height)),
          width(to_index(shape.window_width)),
          average(shape.average) {}

    /// Calls visit(input index) for the window of an output, in reading order.
    template <class Visit>
    __device__ void for_each_input(const Cell& at, const Visit& visit) const {
        for (Index y = at.y * stride.value(); y < (at.y * stride.value()) + height; ++y) {
            for (Index x = at.x * stride.value(); x < (at.x * stride.value()) + width; ++x) {
                visit(in.index({at.example, y, x, at.channel}));
            }
        }
    }

    [[nodiscard]] __device__ Index first_maximum(const float* input, const Cell& at) const {
        Index best = in.index({at.example, at.y * stride.value(), at.x * stride.value(), at.channel});
        float largest = input[best];
        for_each_input(at, [&](Index index) {
            if (largest < input[index]) {
                largest = input[index];
                best = index;
            }
        });
        return best;
    }

    [[nodiscard]] __device__ float pooled(const float* input, Index index) const {
        if (!average) {
            return input[first_maximum(input, out.cell(index))];
        }
        float sum = 0;
        for_each_input(out.cell(index), [&](Index i) { sum += input[i]; });
        return sum / static_cast<float>(height * width);
    }

    /// Each input collects from the windows over it, so that no two threads write one value.
    [[nodiscard]] __device__ float slope(const float* input, const float* output_gradient, Index index) const {
        const Cell at = in.cell(index);
        const Covering down(at.y, height, stride, out.height);
        const Covering across(at.x, width, stride, out.width);
        float sum = 0;
        for (Index y = down.first; y < down.end; ++y) {
            for (Index x = across.first; x < across.end; ++x) {
                const Cell window{at.example, y, x, at.channel};
                if (average) {
                    sum += output_gradient[out.index(window)] / static_cast<float>(height * width);
                } else if (first_maximum(input, window) == index) {
                    sum += output_gradient[out.index(window)];
                }
            }
        }
        return sum;
    }

    Image in;
    Image out;
    Divisor stride;
    Index height;
    Index width;
    bool average;
};

/// A thread takes all four words of a Philox block, which lie a warp apart.
struct Dropout {
    ConstBatch input;
    float rate;
    RowStreams random;
    Batch output;

    __device__ void operator()(const Stripe& stripe) const {
        const auto words = random.for_row(stripe.row).block((stripe.begin / 4) + threadIdx.x);
#pragma unroll
        for (unsigned word = 0; word < 4; ++word) {
            if (const Index i = stripe.begin + (((4 * warp()) + word) * warp_lanes) + lane(); i < stripe.end) {
                const bool dropped = RandomStream::unit_interval(words[word]) < rate;
                output[stripe.row][i] = dropped ? 0 : input[stripe.row][i] * (1 / (1 - rate));
            }
        }
    }
};

class CudaLayerOps final : public LayerOps {
public:
    CudaLayerOps(Stream& stream, Blas& blas) : stream_(stream), blas_(blas) {}

    void spread_bias(ConstBatch bias, Batch values) override { gpu::spread_bias(stream_, bias, values); }
    void sum_columns(ConstBatch values, Batch sums) override { gpu::sum_columns(stream_, values, sums); }

    std::size_t prepare_convolution(const Convolution& shape) override { return convolution_workspace(shape); }
    void convolve(const Convolution& shape, ConstBatch input, ConstBatch weights, ConstBatch bias, Batch output,
                  Workspace workspace) override {
        if (bias) {
            spread_bias(bias, output);
        }
        gpu::convolve(stream_, blas_, shape, input, weights, output, static_cast<bool>(bias), workspace);
    }
    void convolve_backward(const Convolution& shape, const Backward& pass) override {
        gpu::convolve_backward(stream_, blas_, shape, pass);
        if (pass.bias_gradient) {
            sum_columns(pass.output_gradient, pass.bias_gradient);
        }
    }

    void relu(ConstBatch input, ConstBatch addend, Batch output) override {
        generate(stream_, output, [=] __device__(Index row, Index i) {
            const float sum = input[row][i] + (addend ? addend[row][i] : 0.0F);
            return sum < 0 ? 0 : sum;
        });
    }
    void relu_backward(ConstBatch output, ConstBatch output_gradient, Batch input_gradient) override {
        generate(stream_, input_gradient, [=] __device__(Index row, Index i) {
            const float slope = output_gradient[row][i];
            return output[row][i] > 0 ? slope : 0;
        });
    }

    void pool(const Pooling& shape, ConstBatch input, Batch output) override {
        const Windows windows(shape);
        for_each(stream_, output.count, output.length,
                 [=] __device__(Index row, Index i) { output[row][i] = windows.pooled(input[row], i); });
    }
    void pool_backward(const Pooling& shape, ConstBatch input, ConstBatch output_gradient,
                       Batch input_gradient) override {
        const Windows windows(shape);
        for_each(stream_, input_gradient.count, input_gradient.length, [=] __device__(Index row, Index i) {
            input_gradient[row][i] = windows.slope(input[row], output_gradient[row], i);
        });
    }

    void moments(const Normalization& shape, ConstBatch input, Batch statistics) override {
        gpu::moments(stream_, shape, input, statistics);
    }
    void normalize(const Normalization& shape, ConstBatch input, ConstBatch statistics, ConstBatch weights,
                   ConstBatch bias, Batch output) override {
        gpu::normalize(stream_, shape, input, statistics, weights, bias, output);
    }
    void normalize_backward(const Normalization& shape, ConstBatch statistics, const Backward& pass) override {
        gpu::normalize_backward(stream_, shape, statistics, pass);
    }

    void dropout(ConstBatch input, float rate, const RowStreams& random, Batch output) override {
        launch(stream_, Grid::tiles(output.count, output.length, std::size_t{4} * block_threads),
               Dropout{input, rate, random, output});
    }

    void transpose(ConstBatch input, std::size_t rows, std::size_t columns, Batch output) override {
        const Image from({1, rows, columns});
        const Image to({1, columns, rows});
        generate(stream_, output, [=] __device__(Index row, Index i) {
            const Cell at = to.cell(i);
            return input[row][from.index({at.example, 0, at.channel, at.x})];
        });
    }

    void reframe(ConstBatch input, const Extent& from, const Extent& to, Batch output) override {
        const Image source(from);
        const Image frame(to);
        const auto down = static_cast<Index>((from.height / 2) - (to.height / 2));
        const auto right = static_cast<Index>((from.width / 2) - (to.width / 2));
        generate(stream_, output, [=] __device__(Index row, Index i) {
            Cell at = frame.cell(i);
            at.y += down;
            at.x += right;
            return source.holds(at) ? input[row][source.index(at)] : 0.0F;
        });
    }

private:
    Stream& stream_;
    Blas& blas_;
};

}  // namespace

std::unique_ptr<LayerOps> make_layer_ops(Stream& stream, Blas& blas) {
    return std::make_unique<CudaLayerOps>(stream, blas);
}

}  // namespace gradwire::gpu
