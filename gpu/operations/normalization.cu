#include "gpu/kernels/column_sums.cuh"
#include "gpu/kernels/elementwise.cuh"
#include "gpu/kernels/image.cuh"
#include "gpu/operations/operations.h"

// Batch norm has few, long groups, and sums them by column over many blocks. Group norm has many short ones, and
// gives each a block.
namespace gradwire::gpu {
namespace {

bool is_by_column(const Normalization& shape) { return shape.sets == 1 && shape.group_channels() == 1; }

struct Sets {
    explicit Sets(const Normalization& shape)
        : set_values(shape.rows * shape.channels),
          channels(shape.channels),
          group_channels(shape.group_channels()),
          groups(to_index(shape.groups)),
          members(to_index(shape.rows * shape.group_channels())),
          epsilon(shape.epsilon),
          padding{shape.padding.sizes, shape.padding.per_example * shape.channels} {}

    [[nodiscard]] __device__ bool counts(Index row, Index i) const { return i < padding.used(row, SIZE_MAX); }
    /// Where the mean of a value's channel is kept; its variance is `channels` further on.
    [[nodiscard]] __device__ Index statistic(Index i) const {
        return (2 * set_values.quotient(i) * channels.value()) + channels.remainder(i);
    }
    [[nodiscard]] __device__ float inverse_deviation(const float* statistics, Index i) const {
        return 1 / sqrtf(statistics[statistic(i) + channels.value()] + epsilon);
    }
    [[nodiscard]] __device__ float standardized(const float* statistics, const float* input, Index i) const {
        return (input[i] - statistics[statistic(i)]) * inverse_deviation(statistics, i);
    }
    /// Groups are counted through all sets.
    [[nodiscard]] __device__ Index member(Index group, Index number) const {
        return (group / groups * set_values.value()) + (group_channels.quotient(number) * channels.value()) +
               (group % groups * group_channels.value()) + group_channels.remainder(number);
    }
    __device__ void store_moments(float* statistics, Index i, const Pair& powers, Index count) const {
        const double mean = powers.first / count;
        const double variance = (powers.second / count) - (mean * mean);
        statistics[statistic(i)] = static_cast<float>(mean);
        statistics[statistic(i) + channels.value()] = variance < 0 ? 0 : static_cast<float>(variance);
    }

    Divisor set_values;
    Divisor channels;
    Divisor group_channels;
    Index groups;
    Index members;
    float epsilon;
    Padding padding;  ///< Of the values.
};

__device__ Pair powers_of(double value) { return {value, value * value}; }

Grid block_per_group(const Normalization& shape, std::size_t workers) {
    return Grid::tiles(workers, shape.sets * shape.groups, 1);
}

void backward_by_group(Stream& stream, const Normalization& shape, ConstBatch statistics, const Backward& pass) {
    const Sets sets(shape);
    launch(stream, block_per_group(shape, pass.input.count), [=] __device__(const Stripe& stripe) {
        const Index row = stripe.row;
        const auto slope = [&](Index i) {
            return pass.output_gradient[row][i] * pass.weights[row][sets.channels.remainder(i)];
        };
        Pair sums{};
        for (Index number = threadIdx.x; number < sets.members; number += block_threads) {
            const Index i = sets.member(stripe.number, number);
            sums = sums + Pair{slope(i), slope(i) * sets.standardized(statistics[row], pass.input[row], i)};
        }
        sums = block_sum(sums);
        const auto mean_slope = static_cast<float>(sums.first / sets.members);
        const auto mean_product = static_cast<float>(sums.second / sets.members);
        for (Index number = threadIdx.x; number < sets.members; number += block_threads) {
            const Index i = sets.member(stripe.number, number);
            const float unit = sets.standardized(statistics[row], pass.input[row], i);
            pass.input_gradient[row][i] =
                (slope(i) - mean_slope - (unit * mean_product)) * sets.inverse_deviation(statistics[row], i);
        }
    });
}

}  // namespace

void spread_bias(Stream& stream, ConstBatch bias, Batch values) {
    const Divisor columns(bias.length);
    generate(stream, values, [=] __device__(Index row, Index i) { return bias[row][columns.remainder(i)]; });
}

void sum_columns(Stream& stream, ConstBatch values, Batch sums) {
    sum_by_column(
        stream, values, sums.length,
        [=] __device__(Index row, Index i, Index /*column*/) { return Pair{values[row][i], 0}; },
        [=] __device__(Index row, Index column, const Pair& sum) {
            sums[row][column] = static_cast<float>(sum.first);
        });
}

void moments(Stream& stream, const Normalization& shape, ConstBatch input, Batch statistics) {
    const Sets sets(shape);
    if (is_by_column(shape)) {
        sum_by_column(
            stream, input, shape.channels,
            [=] __device__(Index row, Index i, Index /*channel*/) {
                return powers_of(sets.counts(row, i) ? input[row][i] : 0);
            },
            [=] __device__(Index row, Index channel, const Pair& powers) {
                if (const auto count = static_cast<Index>(shape.padding.used(row, shape.rows)); count != 0) {
                    sets.store_moments(statistics[row], channel, powers, count);
                    if (shape.running) {
                        shape.follow(row, channel, statistics[row]);
                    }
                }
            });
        return;
    }
    launch(stream, block_per_group(shape, input.count), [=] __device__(const Stripe& stripe) {
        Pair powers{};
        for (Index number = threadIdx.x; number < sets.members; number += block_threads) {
            powers = powers + powers_of(input[stripe.row][sets.member(stripe.number, number)]);
        }
        powers = block_sum(powers);
        for (Index number = threadIdx.x; number < sets.group_channels.value(); number += block_threads) {
            sets.store_moments(statistics[stripe.row], sets.member(stripe.number, number), powers, sets.members);
        }
    });
}

void normalize(Stream& stream, const Normalization& shape, ConstBatch input, ConstBatch statistics, ConstBatch weights,
               ConstBatch bias, Batch output) {
    const Sets sets(shape);
    generate(stream, output, [=] __device__(Index row, Index i) {
        const Index channel = sets.channels.remainder(i);
        const float unit = sets.standardized(statistics[row], input[row], i);
        return sets.counts(row, i) ? (unit * weights[row][channel]) + bias[row][channel] : 0;
    });
}

void normalize_backward(Stream& stream, const Normalization& shape, ConstBatch statistics, const Backward& pass) {
    const Sets sets(shape);
    sum_by_column(
        stream, pass.input, shape.channels,
        [=] __device__(Index row, Index i, Index /*channel*/) {
            const float slope = pass.output_gradient[row][i];
            const float unit = sets.standardized(statistics[row], pass.input[row], i);
            return sets.counts(row, i) ? Pair{slope, slope * unit} : Pair{};
        },
        [=] __device__(Index row, Index channel, const Pair& sums) {
            pass.bias_gradient[row][channel] = static_cast<float>(sums.first);
            pass.weight_gradient[row][channel] = static_cast<float>(sums.second);
        });
    if (!pass.input_gradient) {
        return;
    }
    if (!is_by_column(shape)) {
        backward_by_group(stream, shape, statistics, pass);
        return;
    }
    generate(stream, pass.input_gradient, [=] __device__(Index row, Index i) {
        const float share = 1 / static_cast<float>(static_cast<Index>(shape.padding.used(row, shape.rows)));
        const Index channel = sets.channels.remainder(i);
        const float unit = sets.standardized(statistics[row], pass.input[row], i);
        const float common = share * (pass.bias_gradient[row][channel] + (unit * pass.weight_gradient[row][channel]));
        const float slope = (pass.output_gradient[row][i] - common) * pass.weights[row][channel];
        return sets.counts(row, i) ? slope * sets.inverse_deviation(statistics[row], i) : 0;
    });
}

}  // namespace gradwire::gpu
