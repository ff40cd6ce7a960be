#pragma once

#include <bit>

#include "gpu/kernels/launch.cuh"

namespace gradwire::gpu {

/// Divides by a number that is known at launch with one multiplication (Granlund and Montgomery 1994). A GPU has no
/// integer division, and finding a value's place in an image would cost more than moving it.
class Divisor {
public:
    explicit Divisor(std::size_t divisor)
        : value_(to_index(std::max<std::size_t>(divisor, 1))),
          shift_(static_cast<Index>(std::bit_width(value_ - 1))),
          multiplier_(static_cast<Index>(((((std::uint64_t{1} << shift_) - value_) << 32U) / value_) + 1)) {}

    [[nodiscard]] __device__ Index value() const { return value_; }
    /// For numbers below 2³¹.
    [[nodiscard]] __device__ Index quotient(Index number) const {
        return (__umulhi(number, multiplier_) + number) >> shift_;
    }
    [[nodiscard]] __device__ Index remainder(Index number) const { return number - (quotient(number) * value_); }

private:
    Index value_;
    Index shift_;
    Index multiplier_;
};

/// A value's place among a worker's examples.
struct Cell {
    Index example;
    Index y;
    Index x;
    Index channel;
};

/// An Extent for kernels.
struct Image {
    explicit Image(const Extent& extent) : height(extent.height), width(extent.width), channels(extent.channels) {}

    [[nodiscard]] __device__ Cell cell(Index index) const {
        const Index pixel = channels.quotient(index);
        const Index line = width.quotient(pixel);
        return {height.quotient(line), height.remainder(line), width.remainder(pixel), channels.remainder(index)};
    }
    /// Coordinates left of or above the image have wrapped around, and so count as outside too.
    [[nodiscard]] __device__ bool holds(const Cell& at) const { return at.y < height.value() && at.x < width.value(); }
    [[nodiscard]] __device__ Index pixel(const Cell& at) const {
        return (((at.example * height.value()) + at.y) * width.value()) + at.x;
    }
    [[nodiscard]] __device__ Index index(const Cell& at) const { return (pixel(at) * channels.value()) + at.channel; }

    Divisor height;
    Divisor width;
    Divisor channels;
};

/// Of `count` windows of `size` that start every `stride`, those from `first` to before `end` cover a position.
struct Covering {
    __device__ Covering(Index position, Index size, const Divisor& stride, const Divisor& count)
        : first(position < size ? 0 : stride.quotient(position - size) + 1),
          end(smaller(stride.quotient(position) + 1, count.value())) {}

    Index first;
    Index end;
};

}  // namespace gradwire::gpu
