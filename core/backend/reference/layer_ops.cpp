#include <algorithm>
#include <cmath>
#include <vector>

#include "core/backend/reference/operations.h"

namespace gradwire::reference {
namespace {

/// A value's place among a worker's examples.
struct Cell {
    std::size_t example;
    std::size_t y;
    std::size_t x;
    std::size_t channel;

    static Cell at(const Extent& extent, std::size_t index) {
        const std::size_t pixel = index / extent.channels;
        return {index / extent.size(), pixel / extent.width % extent.height, pixel % extent.width,
                index % extent.channels};
    }
    /// Coordinates left of or above the image have wrapped around, and so count as outside too.
    [[nodiscard]] bool inside(const Extent& extent) const { return y < extent.height && x < extent.width; }
    [[nodiscard]] std::size_t index(const Extent& extent) const {
        return (((((example * extent.height) + y) * extent.width) + x) * extent.channels) + channel;
    }
};

/// Calls visit(input index, weight index) for every product in one output value.
template <class Visit>
void for_each_tap(const Convolution& shape, std::size_t output_index, const Visit& visit) {
    const Cell out = Cell::at(shape.out, output_index);
    std::size_t weight = out.channel * shape.in.channels * shape.kernel * shape.kernel;
    for (std::size_t channel = 0; channel < shape.in.channels; ++channel) {
        for (std::size_t tap = 0; tap < shape.kernel * shape.kernel; ++tap, ++weight) {
            const Cell in{out.example, (out.y * shape.stride) + (tap / shape.kernel) - shape.padding,
                          (out.x * shape.stride) + (tap % shape.kernel) - shape.padding, channel};
            if (in.inside(shape.in)) {
                visit(in.index(shape.in), weight);
            }
        }
    }
}

/// The inputs that one pooled value is the mean of: its whole window, or only the first maximum.
std::vector<std::size_t> pooled_inputs(const Pooling& shape, const float* input, std::size_t output_index) {
    const Cell out = Cell::at(shape.out, output_index);
    std::vector<std::size_t> window;
    for (std::size_t y = 0; y < shape.window_height; ++y) {
        for (std::size_t x = 0; x < shape.window_width; ++x) {
            const Cell in{out.example, (out.y * shape.stride) + y, (out.x * shape.stride) + x, out.channel};
            window.push_back(in.index(shape.in));
        }
    }
    if (shape.average) {
        return window;
    }
    return {*std::ranges::max_element(window, {}, [&](std::size_t index) { return input[index]; })};
}

/// The values that share a mean and a variance, and where those are kept.
struct NormalizedGroup {
    std::vector<std::size_t> members;
    std::size_t statistics;  ///< The mean of channel c is at statistics + c, its variance `channels` further on.
};

std::vector<NormalizedGroup> groups_of(const Normalization& shape) {
    std::vector<NormalizedGroup> groups(shape.sets * shape.groups);
    for (std::size_t index = 0; index < shape.sets * shape.rows * shape.channels; ++index) {
        const std::size_t set = index / (shape.rows * shape.channels);
        NormalizedGroup& group = groups[(set * shape.groups) + (index % shape.channels / shape.group_channels())];
        group.members.push_back(index);
        group.statistics = 2 * set * shape.channels;
    }
    return groups;
}

template <class Term>
double mean_over(const std::vector<std::size_t>& indices, const Term& term) {
    double sum = 0;
    for (const std::size_t index : indices) {
        sum += term(index);
    }
    return sum / static_cast<double>(indices.size());
}

double deviation_at(const Normalization& shape, const float* statistics, std::size_t index) {
    return std::sqrt(static_cast<double>(statistics[shape.channels + (index % shape.channels)]) + shape.epsilon);
}

double standardized(const Normalization& shape, const float* statistics, const float* input, std::size_t index) {
    return (input[index] - statistics[index % shape.channels]) / deviation_at(shape, statistics, index);
}

void store(const std::vector<double>& sums, Batch into, std::size_t row) {
    for (std::size_t i = 0; i < into.length; ++i) {
        into[row][i] = static_cast<float>(sums[i]);
    }
}

class ReferenceLayerOps final : public LayerOps {
public:
    void spread_bias(ConstBatch bias, Batch values) override {
        for_each_value(values, [&](std::size_t row, std::size_t i) { values[row][i] = bias[row][i % bias.length]; });
    }

    void sum_columns(ConstBatch values, Batch sums) override {
        for_each_value(sums, [&](std::size_t row, std::size_t column) {
            double sum = 0;
            for (std::size_t i = column; i < values.length; i += sums.length) {
                sum += values[row][i];
            }
            sums[row][column] = static_cast<float>(sum);
        });
    }

    std::size_t prepare_convolution(const Convolution& /*shape*/) override { return 0; }

    void convolve(const Convolution& shape, ConstBatch input, ConstBatch weights, ConstBatch bias, Batch output,
                  Workspace /*workspace*/) override {
        for_each_value(output, [&](std::size_t row, std::size_t out) {
            double sum = bias ? bias[row][out % shape.out.channels] : 0;
            for_each_tap(shape, out, [&](std::size_t in, std::size_t weight) {
                sum += static_cast<double>(input[row][in]) * weights[row][weight];
            });
            output[row][out] = static_cast<float>(sum);
        });
    }

    void convolve_backward(const Convolution& shape, const Backward& pass) override {
        for (std::size_t row = 0; row < pass.input.count; ++row) {
            std::vector<double> input_gradient(pass.input.length);
            std::vector<double> weight_gradient(shape.weight_count());
            for (std::size_t out = 0; out < pass.output_gradient.length; ++out) {
                const double slope = pass.output_gradient[row][out];
                for_each_tap(shape, out, [&](std::size_t in, std::size_t weight) {
                    input_gradient[in] += slope * pass.weights[row][weight];
                    weight_gradient[weight] += slope * pass.input[row][in];
                });
            }
            store(input_gradient, pass.input_gradient, row);
            store(weight_gradient, pass.weight_gradient, row);
        }
        sum_columns(pass.output_gradient, pass.bias_gradient);
    }

    void relu(ConstBatch input, ConstBatch addend, Batch output) override {
        for_each_value(output, [&](std::size_t row, std::size_t i) {
            const float sum = addend ? input[row][i] + addend[row][i] : input[row][i];
            output[row][i] = sum < 0 ? 0 : sum;
        });
    }

    void relu_backward(ConstBatch output, ConstBatch output_gradient, Batch input_gradient) override {
        for_each_value(output, [&](std::size_t row, std::size_t i) {
            input_gradient[row][i] = output[row][i] > 0 ? output_gradient[row][i] : 0;
        });
    }

    void pool(const Pooling& shape, ConstBatch input, Batch output) override {
        for_each_value(output, [&](std::size_t row, std::size_t out) {
            const std::vector<std::size_t> window = pooled_inputs(shape, input[row], out);
            output[row][out] = static_cast<float>(mean_over(window, [&](std::size_t in) { return input[row][in]; }));
        });
    }

    void pool_backward(const Pooling& shape, ConstBatch input, ConstBatch output_gradient,
                       Batch input_gradient) override {
        for_each_value(input_gradient, [&](std::size_t row, std::size_t i) { input_gradient[row][i] = 0; });
        for_each_value(output_gradient, [&](std::size_t row, std::size_t out) {
            const std::vector<std::size_t> window = pooled_inputs(shape, input[row], out);
            for (const std::size_t in : window) {
                input_gradient[row][in] += output_gradient[row][out] / static_cast<float>(window.size());
            }
        });
    }

    void moments(const Normalization& shape, ConstBatch input, Batch statistics) override {
        for (std::size_t row = 0; row < input.count; ++row) {
            if (shape.of_worker(row).rows == 0) {
                continue;
            }
            for (const NormalizedGroup& group : groups_of(shape.of_worker(row))) {
                const double mean = mean_over(group.members, [&](std::size_t i) { return input[row][i]; });
                const double variance =
                    mean_over(group.members, [&](std::size_t i) { return std::pow(input[row][i] - mean, 2); });
                for (const std::size_t i : group.members) {
                    float* of_channel = statistics[row] + group.statistics + (i % shape.channels);
                    of_channel[0] = static_cast<float>(mean);
                    of_channel[shape.channels] = static_cast<float>(variance);
                }
            }
            for (std::size_t channel = 0; channel < shape.channels && shape.running; ++channel) {
                shape.follow(row, channel, statistics[row]);
            }
        }
    }

    void normalize(const Normalization& shape, ConstBatch input, ConstBatch statistics, ConstBatch weights,
                   ConstBatch bias, Batch output) override {
        for_each_value(output, [&](std::size_t row, std::size_t i) {
            const float* of_set = statistics[row] + (i / (shape.rows * shape.channels) * 2 * shape.channels);
            const std::size_t channel = i % shape.channels;
            output[row][i] = static_cast<float>((standardized(shape, of_set, input[row], i) * weights[row][channel]) +
                                                bias[row][channel]);
        });
        for (std::size_t row = 0; row < output.count; ++row) {
            clear_padding(output, row, shape.sets * shape.of_worker(row).rows * shape.channels);
        }
    }

    void normalize_backward(const Normalization& shape, ConstBatch statistics, const Backward& pass) override {
        for (std::size_t row = 0; row < pass.input.count; ++row) {
            const Normalization own = shape.of_worker(row);
            const std::size_t used = own.sets * own.rows * own.channels;
            sum_columns(pass.output_gradient.row(row).columns(0, used), pass.bias_gradient.row(row));
            clear_padding(pass.input_gradient, row, used);
            std::vector<double> weight_gradient(shape.channels);
            for (const NormalizedGroup& group : groups_of(own)) {
                const float* of_set = statistics[row] + group.statistics;
                const auto unit = [&](std::size_t i) { return standardized(shape, of_set, pass.input[row], i); };
                const auto slope = [&](std::size_t i) {
                    return static_cast<double>(pass.output_gradient[row][i]) * pass.weights[row][i % shape.channels];
                };
                const double mean_slope = mean_over(group.members, slope);
                const double mean_product = mean_over(group.members, [&](std::size_t i) { return slope(i) * unit(i); });
                for (const std::size_t i : group.members) {
                    weight_gradient[i % shape.channels] += pass.output_gradient[row][i] * unit(i);
                    if (pass.input_gradient) {
                        pass.input_gradient[row][i] = static_cast<float>(
                            (slope(i) - mean_slope - (unit(i) * mean_product)) / deviation_at(shape, of_set, i));
                    }
                }
            }
            store(weight_gradient, pass.weight_gradient, row);
        }
    }

    void dropout(ConstBatch input, float rate, const RowStreams& random, Batch output) override {
        for_each_value(output, [&](std::size_t row, std::size_t i) {
            output[row][i] = random.for_row(row).uniform(i) < rate ? 0 : input[row][i] * (1 / (1 - rate));
        });
    }

    void transpose(ConstBatch input, std::size_t rows, std::size_t columns, Batch output) override {
        for_each_value(input, [&](std::size_t row, std::size_t i) {
            const std::size_t cell = i % (rows * columns);
            output[row][i - cell + (cell % columns * rows) + (cell / columns)] = input[row][i];
        });
    }

    void reframe(ConstBatch input, const Extent& from, const Extent& to, Batch output) override {
        for_each_value(output, [&](std::size_t row, std::size_t i) {
            Cell cell = Cell::at(to, i);
            cell.y += (from.height / 2) - (to.height / 2);
            cell.x += (from.width / 2) - (to.width / 2);
            output[row][i] = cell.inside(from) ? input[row][cell.index(from)] : 0;
        });
    }
};

}  // namespace

std::unique_ptr<LayerOps> make_layer_ops() { return std::make_unique<ReferenceLayerOps>(); }

}  // namespace gradwire::reference
