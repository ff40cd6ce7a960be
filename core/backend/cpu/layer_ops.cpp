
#include "core/backend/cpu/onednn.h"
#include "core/backend/cpu/operations.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backend/cpu/layer_ops.cpp"
#include <hwy/foreach_target.h>

#include "core/backend/cpu/narrow_convolution-inl.h"
#include "core/backend/cpu/normalization-inl.h"
#include "core/backend/cpu/pooling-inl.h"
#include "core/backend/cpu/uniform-inl.h"
#include "core/backend/cpu/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {
namespace {

std::unique_ptr<ConvolutionPasses> make_best_passes(const Convolution& shape) {
    for (const MakePasses make : {make_narrow_passes, make_winograd_passes}) {
        if (std::unique_ptr<ConvolutionPasses> passes = make(shape)) {
            return passes;
        }
    }
    return make_library_passes(shape);
}

/// Short rows that do not fill whole vectors are taken 16 at a time, which do.
struct LongRows {
    static constexpr std::size_t most_channels = 31;
    using Row = std::array<float, 16 * most_channels>;

    LongRows(std::size_t values, std::size_t channels)
        : length(channels <= most_channels && channels % 16 != 0 ? 16 * channels : 0),
          covered(length == 0 ? 0 : values / length * length) {}

    std::size_t length;
    std::size_t covered;  ///< The values of all of them. The rest are ordinary rows.
};

void sum_rows(const float* values, std::size_t count, std::size_t length, float* sums) {
    sum_down(count / length, length, sums,
             [=](auto d, std::size_t /*channel*/, std::size_t i) HWY_ATTR { return hn::LoadU(d, values + i); });
}

class CpuLayerOps final : public LayerOps {
public:
    explicit CpuLayerOps(const ThreadTeam& team) : team_(team), convolutions_(team, make_best_passes) {}

    void spread_bias(ConstBatch bias, Batch values) override {
        for (std::size_t row = 0; row < values.count; ++row) {
            for (std::size_t begin = 0; begin < values.length; begin += bias.length) {
                std::copy_n(bias[row], bias.length, values[row] + begin);
            }
        }
    }

    void sum_columns(ConstBatch values, Batch sums) override {
        for (std::size_t row = 0; row < sums.count; ++row) {
            const LongRows joined(values.length, sums.length);
            sum_rows(values[row] + joined.covered, values.length - joined.covered, sums.length, sums[row]);
            if (joined.covered != 0) {
                LongRows::Row partial;
                sum_rows(values[row], joined.covered, joined.length, partial.data());
                for (std::size_t first = 0; first < joined.length; first += sums.length) {
                    add_to_rows(&partial[first], sums.length, sums[row], sums.length);
                }
            }
        }
    }

    std::size_t prepare_convolution(const Convolution& shape) override { return convolutions_.prepare(shape); }

    void convolve(const Convolution& shape, ConstBatch input, ConstBatch weights, ConstBatch bias, Batch output,
                  Workspace workspace) override {
        convolutions_.forward(shape, input, weights, output, workspace);
        const std::size_t channels = shape.out.channels;
        for (std::size_t row = 0; row < bias.count; ++row) {
            const LongRows joined(output.length, channels);
            LongRows::Row repeated;
            for (std::size_t first = 0; first < joined.length; first += channels) {
                std::copy_n(bias[row], channels, &repeated[first]);
            }
            add_to_rows(repeated.data(), joined.length, output[row], joined.covered);
            add_to_rows(bias[row], channels, output[row] + joined.covered, output.length - joined.covered);
        }
    }

    void convolve_backward(const Convolution& shape, const Backward& pass) override {
        sum_columns(pass.output_gradient, pass.bias_gradient);
        convolutions_.backward(shape, pass);
    }

    void relu(ConstBatch input, ConstBatch addend, Batch output) override {
        for_batch(team_, output, [=](auto d, std::size_t row, std::size_t i) HWY_ATTR {
            auto sum = hn::LoadU(d, input[row] + i);
            if (addend) {
                sum = hn::Add(sum, hn::LoadU(d, addend[row] + i));
            }
            hn::StoreU(hn::IfThenZeroElse(hn::Lt(sum, hn::Zero(d)), sum), d, output[row] + i);
        });
    }

    void relu_backward(ConstBatch output, ConstBatch output_gradient, Batch input_gradient) override {
        for_batch(team_, output, [=](auto d, std::size_t row, std::size_t i) HWY_ATTR {
            const auto active = hn::Gt(hn::LoadU(d, output[row] + i), hn::Zero(d));
            hn::StoreU(hn::IfThenElseZero(active, hn::LoadU(d, output_gradient[row] + i)), d, input_gradient[row] + i);
        });
    }

    void pool(const Pooling& shape, ConstBatch input, Batch output) override {
        with_window(shape, [&](const auto& window) HWY_ATTR {
            for (std::size_t row = 0; row < input.count; ++row) {
                window.forward(input.length / shape.in.size(), input[row], output[row]);
            }
        });
    }

    void pool_backward(const Pooling& shape, ConstBatch input, ConstBatch output_gradient,
                       Batch input_gradient) override {
        with_window(shape, [&](const auto& window) HWY_ATTR {
            for (std::size_t row = 0; row < input.count; ++row) {
                window.backward(input.length / shape.in.size(), input[row], output_gradient[row], input_gradient[row]);
            }
        });
    }

    void moments(const Normalization& shape, ConstBatch input, Batch statistics) override {
        for (std::size_t row = 0; row < input.count; ++row) {
            const Normalization own = shape.of_worker(row);
            for (std::size_t set = 0; set < shape.sets && own.rows != 0; ++set) {
                set_moments(own, input[row] + (set * shape.rows * shape.channels),
                            statistics[row] + (2 * set * shape.channels));
            }
            for (std::size_t channel = 0; channel < shape.channels && shape.running && own.rows != 0; ++channel) {
                shape.follow(row, channel, statistics[row]);
            }
        }
    }

    void normalize(const Normalization& shape, ConstBatch input, ConstBatch statistics, ConstBatch weights,
                   ConstBatch bias, Batch output) override {
        for (std::size_t row = 0; row < input.count; ++row) {
            const Normalization own = shape.of_worker(row);
            for (std::size_t set = 0; set < shape.sets; ++set) {
                const std::size_t offset = set * shape.rows * shape.channels;
                normalize_set(own, input[row] + offset, statistics[row] + (2 * set * shape.channels), weights[row],
                              bias[row], output[row] + offset);
            }
            clear_padding(output, row, own.sets * own.rows * own.channels);
        }
    }

    void normalize_backward(const Normalization& shape, ConstBatch statistics, const Backward& pass) override {
        for (std::size_t row = 0; row < pass.input.count; ++row) {
            const Normalization own = shape.of_worker(row);
            std::fill_n(pass.weight_gradient[row], shape.channels, 0.0F);
            std::fill_n(pass.bias_gradient[row], shape.channels, 0.0F);
            for (std::size_t set = 0; set < shape.sets && own.rows != 0; ++set) {
                normalize_set_backward(own, statistics[row] + (2 * set * shape.channels), pass, row, set);
            }
            clear_padding(pass.input_gradient, row, own.sets * own.rows * own.channels);
        }
    }

    void dropout(ConstBatch input, float rate, const RowStreams& random, Batch output) override {
        const float gain = 1 / (1 - rate);
        std::array<float, ThreadTeam::tile> uniform;
        for (std::size_t row = 0; row < input.count; ++row) {
            for (std::size_t begin = 0; begin < input.length; begin += uniform.size()) {
                const std::size_t length = std::min(uniform.size(), input.length - begin);
                fill_uniform(random.for_row(row), begin, length, uniform.data());
                for (std::size_t i = 0; i < length; ++i) {
                    const float kept = input[row][begin + i] * gain;
                    output[row][begin + i] = uniform[i] < rate ? 0 : kept;
                }
            }
        }
    }

    void transpose(ConstBatch input, std::size_t rows, std::size_t columns, Batch output) override {
        for (std::size_t row = 0; row < input.count; ++row) {
            float* out = output[row];
            for (const float* matrix = input[row]; matrix < input[row] + input.length; matrix += rows * columns) {
                for (std::size_t j = 0; j < columns; ++j) {
                    for (std::size_t i = 0; i < rows; ++i) {
                        *out++ = matrix[(i * columns) + j];
                    }
                }
            }
        }
    }

    void reframe(ConstBatch input, const Extent& from, const Extent& to, Batch output) override {
        const Extent kept{std::min(from.height, to.height), std::min(from.width, to.width), from.channels};
        const auto line_start = [&](const Extent& frame, std::size_t example, std::size_t y) HWY_ATTR {
            const std::size_t line = (example * frame.height) + y + (frame.height / 2) - (kept.height / 2);
            return ((line * frame.width) + (frame.width / 2) - (kept.width / 2)) * frame.channels;
        };
        for (std::size_t row = 0; row < input.count; ++row) {
            std::fill_n(output[row], output.length, 0.0F);
            for (std::size_t example = 0; example < input.length / from.size(); ++example) {
                for (std::size_t y = 0; y < kept.height; ++y) {
                    std::copy_n(input[row] + line_start(from, example, y), kept.width * kept.channels,
                                output[row] + line_start(to, example, y));
                }
            }
        }
    }

private:
    const ThreadTeam& team_;
    Convolutions convolutions_;
};

void add_layer_ops(const ThreadTeam& team, Backend::Operations& all) {
    all.layers = std::make_unique<CpuLayerOps>(team);
}

}  // namespace
}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
GRADWIRE_FOR_BEST_TARGET(add_layer_ops)
#endif
