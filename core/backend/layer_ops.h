#pragma once

#include <compare>
#include <cstddef>

#include "core/backend/precision.h"
#include "core/backend/rows.h"
#include "core/base/support/random.h"

namespace gradwire {

/// One example's values, stored as [height, width, channels]. A flat vector is 1 × 1 × its length.
struct Extent {
    std::size_t height = 1;
    std::size_t width = 1;
    std::size_t channels = 1;

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t positions() const { return height * width; }
    [[nodiscard]] GRADWIRE_PORTABLE std::size_t size() const { return positions() * channels; }
    auto operator<=>(const Extent&) const = default;
};

/// Lets batches of unequal sizes share a pass: only the first examples of each row count, perhaps none.
struct Padding {
    Rows<const std::uint32_t> sizes;  ///< [rows, 1]; without them, all count.
    std::size_t per_example = 1;      ///< Of whatever an operation counts, such as tokens or pixels.

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t used(std::size_t row, std::size_t unless_padded) const {
        return sizes ? sizes[row][0] * per_example : unless_padded;
    }
};

/// A stream for each row of a batch.
struct RowStreams {
    RandomStream first;
    Rows<const std::uint64_t> seeds;  ///< [rows, 1]; if given, each has its own.

    [[nodiscard]] GRADWIRE_PORTABLE RandomStream for_row(std::size_t row) const {
        RandomStream random = first.for_row(row);
        random.seed = seeds ? seeds[row][0] : random.seed;
        return random;
    }
};

/// Weights are [out.channels, in.channels, kernel, kernel], as in PyTorch.
struct Convolution {
    std::size_t examples = 0;
    Extent in;
    Extent out;
    std::size_t kernel = 1;
    std::size_t stride = 1;
    std::size_t padding = 0;
    Precision precision = Precision::float32;

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t weight_count() const {
        return out.channels * in.channels * kernel * kernel;
    }
    auto operator<=>(const Convolution&) const = default;
};

struct Pooling {
    Extent in;
    Extent out;
    std::size_t window_height = 1;
    std::size_t window_width = 1;
    std::size_t stride = 1;
    bool average = false;  ///< Else the maximum; its gradient goes to the first of equal values.
};

/// Values are [sets, rows, channels]. Each set has one mean and variance per group of neighbouring channels, kept
/// per channel in statistics of [sets, 2, channels]. Batch norm is one set with a group per channel; group norm is
/// a set per example.
struct Normalization {
    std::size_t sets = 1;
    std::size_t rows = 1;
    std::size_t channels = 1;
    std::size_t groups = 1;
    float epsilon = 1e-5F;

    // Only for batch norm.
    Padding padding;  ///< Of the rows. Their outputs and gradients are 0, and a worker without any gets no statistics.
    Batch running;    ///< If given, moments() moves these statistics towards the new ones,
    float momentum = 0;  ///< by this share of the way.

    /// For one worker, without its padding.
    [[nodiscard]] Normalization of_worker(std::size_t worker) const {
        return {sets, padding.used(worker, rows), channels, groups, epsilon};
    }
    /// Moves one channel of `running`. As in PyTorch, it keeps the unbiased variance.
    GRADWIRE_PORTABLE void follow(std::size_t worker, std::size_t channel, const float* statistics) const {
        const auto count = static_cast<float>(padding.used(worker, rows));
        float& mean = running[worker][channel];
        float& variance = running[worker][channels + channel];
        mean = ((1 - momentum) * mean) + (momentum * statistics[channel]);
        variance = ((1 - momentum) * variance) + (momentum * (count / (count - 1)) * statistics[channels + channel]);
    }
    [[nodiscard]] GRADWIRE_PORTABLE std::size_t group_channels() const { return channels / groups; }
    [[nodiscard]] std::size_t workspace_bytes() const { return 2 * channels * sizeof(float); }
};

/// The tensors of a backward pass through a layer that has weights and, optionally, a bias.
struct Backward {
    ConstBatch input;
    ConstBatch weights;
    ConstBatch output_gradient;
    Batch input_gradient;  ///< Empty if nobody needs it.
    Batch weight_gradient;
    Batch bias_gradient;
    Workspace workspace;
};

/// The layers of a network. Each row of a batch holds one worker's examples, one after another. Gradients are
/// overwritten, not added to.
class LayerOps {
public:
    virtual ~LayerOps() = default;

    /// Sets every run of bias.length values to the bias.
    virtual void spread_bias(ConstBatch bias, Batch values) = 0;
    /// The sum of every run of sums.length values.
    virtual void sum_columns(ConstBatch values, Batch sums) = 0;

    /// Prepares a convolution, and returns the bytes of workspace that it needs per row.
    virtual std::size_t prepare_convolution(const Convolution& shape) = 0;
    virtual void convolve(const Convolution& shape, ConstBatch input, ConstBatch weights, ConstBatch bias, Batch output,
                          Workspace workspace) = 0;
    virtual void convolve_backward(const Convolution& shape, const Backward& pass) = 0;

    /// output = max(0, input + addend); the addend may be empty.
    virtual void relu(ConstBatch input, ConstBatch addend, Batch output) = 0;
    virtual void relu_backward(ConstBatch output, ConstBatch output_gradient, Batch input_gradient) = 0;

    virtual void pool(const Pooling& shape, ConstBatch input, Batch output) = 0;
    virtual void pool_backward(const Pooling& shape, ConstBatch input, ConstBatch output_gradient,
                               Batch input_gradient) = 0;

    virtual void moments(const Normalization& shape, ConstBatch input, Batch statistics) = 0;
    virtual void normalize(const Normalization& shape, ConstBatch input, ConstBatch statistics, ConstBatch weights,
                           ConstBatch bias, Batch output) = 0;
    /// The input's gradient may take the place of the output's.
    virtual void normalize_backward(const Normalization& shape, ConstBatch statistics, const Backward& pass) = 0;

    /// Zeroes values with probability `rate` and scales up the rest. The same call on gradients is its backward pass.
    virtual void dropout(ConstBatch input, float rate, const RowStreams& random, Batch output) = 0;
    /// Turns every [rows, columns] matrix into [columns, rows].
    virtual void transpose(ConstBatch input, std::size_t rows, std::size_t columns, Batch output) = 0;
    /// Centres every image in a frame of another size: padded with zeros, or cut.
    virtual void reframe(ConstBatch input, const Extent& from, const Extent& to, Batch output) = 0;
};

}  // namespace gradwire
