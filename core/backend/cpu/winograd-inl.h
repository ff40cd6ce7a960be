// Convolutions of 3 × 3 by Winograd's F(2 × 2, 3 × 3), after Lavin and Gray 2016. Four outputs take 16 products for
// each pair of channels in place of 36: Y = Aᵀ·[(G·g·Gᵀ) ⊙ (Bᵀ·X·B)]·A. Its factors are 1 and ½, so it rounds no worse
// than the direct sum. Larger tiles would save more, and lose digits.

#include <vector>

#include "core/backend/cpu/convolutions.h"
#include "core/backend/cpu/small_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

namespace winograd {

using Vector = hn::Vec<Wide>;
template <std::size_t Count>
using Vectors = std::array<Vector, Count>;

// The sides of those products, each along one direction.

/// Bᵀ·x
struct OfInput {
    static constexpr std::size_t from = 4;
    static constexpr std::size_t to = 4;
    static HWY_INLINE Vectors<to> apply(const Vectors<from>& x) {
        return {hn::Sub(x[0], x[2]), hn::Add(x[1], x[2]), hn::Sub(x[2], x[1]), hn::Sub(x[3], x[1])};
    }
};
/// G·g
struct OfKernel {
    static constexpr std::size_t from = 3;
    static constexpr std::size_t to = 4;
    static HWY_INLINE Vectors<to> apply(const Vectors<from>& g) {
        const Vector ends = hn::Add(g[0], g[2]);
        const Vector half = hn::Set(Wide(), 0.5F);
        return {g[0], hn::Mul(half, hn::Add(ends, g[1])), hn::Mul(half, hn::Sub(ends, g[1])), g[2]};
    }
};
/// Aᵀ·m
struct ToOutput {
    static constexpr std::size_t from = 4;
    static constexpr std::size_t to = 2;
    static HWY_INLINE Vectors<to> apply(const Vectors<from>& m) {
        return {hn::Add(hn::Add(m[0], m[1]), m[2]), hn::Add(hn::Sub(m[1], m[2]), m[3])};
    }
};
/// A·y and Gᵀ·m, for gradients.
struct OfOutput {
    static constexpr std::size_t from = 2;
    static constexpr std::size_t to = 4;
    static HWY_INLINE Vectors<to> apply(const Vectors<from>& y) {
        return {y[0], hn::Add(y[0], y[1]), hn::Sub(y[0], y[1]), y[1]};
    }
};
struct ToKernel {
    static constexpr std::size_t from = 4;
    static constexpr std::size_t to = 3;
    static HWY_INLINE Vectors<to> apply(const Vectors<from>& m) {
        const Vector half = hn::Set(Wide(), 0.5F);
        const Vector middle = hn::Mul(half, hn::Add(m[1], m[2]));
        return {hn::Add(m[0], middle), hn::Mul(half, hn::Sub(m[1], m[2])), hn::Add(middle, m[3])};
    }
};

/// Applies a side along both directions of a square, for all channels. from(i) and to(i) say where the channels of
/// the squares' points lie, row by row.
template <class Side, class From, class To>
HWY_INLINE void transform(std::size_t channels, const From& from, const To& to) {
    const Wide d;
    for (std::size_t channel = 0; channel < channels; channel += hn::Lanes(d)) {
        std::array<Vectors<Side::to>, Side::from> rows;
        Vectors<Side::from> line;
        for_each_index<Side::from>([&](auto y) HWY_ATTR {
            for_each_index<Side::from>([&](auto x)
                                           HWY_ATTR { line[x] = hn::LoadU(d, from((y * Side::from) + x) + channel); });
            rows[y] = Side::apply(line);
        });
        for_each_index<Side::to>([&](auto x) HWY_ATTR {
            for_each_index<Side::from>([&](auto y) HWY_ATTR { line[y] = rows[y][x]; });
            const Vectors<Side::to> column = Side::apply(line);
            for_each_index<Side::to>([&](auto y)
                                         HWY_ATTR { hn::StoreU(column[y], d, to((y * Side::to) + x) + channel); });
        });
    }
}

/// One matrix for each of a tile's 16 points.
struct Matrices {
    static constexpr std::size_t count = 16;
    /// An odd number of cache lines apart, so that they fall into different sets of the cache.
    static std::size_t step_for(std::size_t values) { return values | 16U; }

    float* data;
    std::size_t step;

    [[nodiscard]] float* operator()(std::size_t point) const { return data + (point * step); }
    [[nodiscard]] Matrices from(std::size_t offset) const { return {data + offset, step}; }
};

/// The pixels that the next tiles will need. Each product asks for a part, so that they arrive meanwhile.
struct Lookahead {
    const float* begin;
    std::size_t per_point;

    HWY_INLINE void prefetch(std::size_t point) const {
        for (std::size_t offset = 0; offset < per_point; offset += 16) {
            __builtin_prefetch(begin + (point * per_point) + offset, 0, 2);
        }
    }
};

/// Where the squares of Side × Side pixels lie that begin at every second row and column of images with a margin.
template <std::size_t Side>
class Squares {
public:
    /// There is one for each 2 × 2 pixels of `tiled`.
    Squares(const Extent& images, std::size_t margin, const Extent& tiled) : images_(images) {
        for (std::size_t top = 0; top < tiled.height; top += 2) {
            for (std::size_t left = 0; left < tiled.width; left += 2) {
                std::array<std::size_t, Side * Side>& square = offsets_.emplace_back();
                for (std::size_t point = 0; point < square.size(); ++point) {
                    const std::size_t y = top + (point / Side) - margin;  // Wraps round above the image.
                    const std::size_t x = left + (point % Side) - margin;
                    square[point] =
                        y < images.height && x < images.width ? ((y * images.width) + x) * images.channels : SIZE_MAX;
                }
            }
        }
    }

    [[nodiscard]] std::size_t channels() const { return images_.channels; }
    [[nodiscard]] std::size_t per_image() const { return offsets_.size(); }

    /// Calls visit(number within `some`, pixel) for those squares of all images. Pixels beyond an image are `outside`.
    template <class T, class Visit>
    HWY_INLINE void for_each(Group some, T* images, T* outside, const Visit& visit) const {
        T* image = images + (some.first / per_image() * images_.size());
        for (std::size_t index = 0, own = some.first % per_image(); index < some.count; ++index) {
            visit(index, [=, offsets = offsets_[own].data()](std::size_t point)
                             HWY_ATTR { return offsets[point] == SIZE_MAX ? outside : image + offsets[point]; });
            if (++own == per_image()) {
                own = 0;
                image += images_.size();
            }
        }
    }

    [[nodiscard]] Lookahead after(Group some, const float* images) const {
        const std::size_t reached = (some.first + some.count) * images_.size() / per_image();
        return {images + reached + (Side / 2 * images_.width * images_.channels),
                some.count * images_.size() / per_image() / Matrices::count};
    }

private:
    Extent images_;
    std::vector<std::array<std::size_t, Side * Side>> offsets_;
};

/// Each square becomes a line of the matrices.
template <class Side>
HWY_NOINLINE HWY_FLATTEN void spread(const Squares<Side::from>& squares, Group some, const float* images,
                                     const float* zeros, const Matrices into) {
    const std::size_t channels = squares.channels();
    squares.for_each(some, images, zeros, [&](std::size_t line, const auto& pixel) HWY_ATTR {
        transform<Side>(channels, pixel, into.from(line * channels));
    });
}

HWY_NOINLINE HWY_FLATTEN inline void collect(const Squares<2>& squares, Group some, const Matrices from, float* images,
                                             float* unused) {
    const std::size_t channels = squares.channels();
    squares.for_each(some, images, unused, [&](std::size_t line, const auto& pixel) HWY_ATTR {
        transform<ToOutput>(channels, from.from(line * channels), pixel);
    });
}

}  // namespace winograd

class WinogradPasses final : public ConvolutionPasses {
public:
    explicit WinogradPasses(const Convolution& shape)
        : shape_(shape),
          forwards_{{shape.in, shape.padding, shape.out}, {shape.out, 0, shape.out}},
          backwards_{{shape.out, 2 - shape.padding, shape.in}, {shape.in, 0, shape.in}},
          pairs_(shape.in.channels * shape.out.channels),
          widest_(std::max(shape.in.channels, shape.out.channels)) {}

    [[nodiscard]] std::size_t workspace_bytes() const override {
        return sizeof(float) * ((2 * widest_) + (Matrices::count * (kernel_step() + (2 * tile_step()))));
    }

    void forward(const float* input, const float* weights, float* output, std::byte* workspace) const override {
        const Room room = room_in(workspace);
        const std::size_t inputs = shape_.in.channels;
        for (std::size_t in = 0; in < inputs; ++in) {
            spread_kernels(weights + (in * taps), inputs * taps, shape_.out.channels, false, in, room);
        }
        correlate(forwards_, input, output, room);
    }

    void backward(const float* input, const float* weights, const Gradients& gradients,
                  std::byte* workspace) const override {
        const Room room = room_in(workspace);
        weigh(input, gradients, room);
        if (gradients.of_input != nullptr) {  // The same sums, with the channels swapped and the kernel turned round.
            for (std::size_t out = 0; out < shape_.out.channels; ++out) {
                spread_kernels(weights + (out * shape_.in.channels * taps), taps, shape_.in.channels, true, out, room);
            }
            correlate(backwards_, gradients.of_output, gradients.of_input, room);
        }
    }

private:
    using Matrices = winograd::Matrices;
    static constexpr std::size_t taps = 9;
    static constexpr std::size_t tiles_at_once = 48;

    struct Direction {
        winograd::Squares<4> from;
        winograd::Squares<2> to;
    };
    struct Room {
        const float* zeros;
        float* unused;
        Matrices kernels;
        Matrices inputs;
        Matrices outputs;
    };

    [[nodiscard]] std::size_t kernel_step() const { return Matrices::step_for(pairs_); }
    [[nodiscard]] std::size_t tile_step() const { return Matrices::step_for(tiles_at_once * widest_); }

    [[nodiscard]] Room room_in(std::byte* workspace) const {
        auto* zeros = reinterpret_cast<float*>(workspace);
        std::fill_n(zeros, widest_, 0.0F);
        const Matrices kernels{zeros + (2 * widest_), kernel_step()};
        const Matrices inputs{kernels(Matrices::count), tile_step()};
        return {zeros, zeros + widest_, kernels, inputs, {inputs(Matrices::count), tile_step()}};
    }

    /// Makes one line of the kernels' matrices from `count` kernels that lie `step` apart.
    static HWY_FLATTEN void spread_kernels(const float* kernels, std::size_t step, std::size_t count, bool turned,
                                           std::size_t line, const Room& room) {
        for (std::size_t kernel = 0; kernel < count; ++kernel) {
            for (std::size_t tap = 0; tap < taps; ++tap) {
                room.inputs(turned ? taps - 1 - tap : tap)[kernel] = kernels[(kernel * step) + tap];
            }
        }
        winograd::transform<winograd::OfKernel>(count, room.inputs, room.kernels.from(line * count));
    }

    template <class Work>
    HWY_INLINE void for_some_tiles(const Direction& direction, const Work& work) const {
        const std::size_t all = shape_.examples * direction.to.per_image();
        for (std::size_t first = 0; first < all; first += tiles_at_once) {
            work(Group{first, std::min(tiles_at_once, all - first)});
        }
    }

    void correlate(const Direction& direction, const float* from, float* to, const Room& room) const {
        const std::size_t inputs = direction.from.channels();
        const std::size_t outputs = direction.to.channels();
        for_some_tiles(direction, [&](Group tiles) HWY_ATTR {
            winograd::spread<winograd::OfInput>(direction.from, tiles, from, room.zeros, room.inputs);
            const std::array next{direction.from.after(tiles, from), direction.to.after(tiles, to)};
            for (std::size_t point = 0; point < Matrices::count; ++point) {
                next[0].prefetch(point);
                next[1].prefetch(point);
                multiply_small(
                    {room.inputs(point), inputs, 1, room.kernels(point), outputs, room.outputs(point), outputs, inputs},
                    tiles.count, outputs);
            }
            winograd::collect(direction.to, tiles, room.outputs, to, room.unused);
        });
    }

    /// The gradient of the weights.
    HWY_FLATTEN void weigh(const float* input, const Gradients& gradients, const Room& room) const {
        const std::size_t inputs = shape_.in.channels;
        const std::size_t outputs = shape_.out.channels;
        for_some_tiles(forwards_, [&](Group tiles) HWY_ATTR {
            winograd::spread<winograd::OfInput>(forwards_.from, tiles, input, room.zeros, room.inputs);
            winograd::spread<winograd::OfOutput>(forwards_.to, tiles, gradients.of_output, room.zeros, room.outputs);
            const std::array next{forwards_.from.after(tiles, input), forwards_.to.after(tiles, gradients.of_output)};
            for (std::size_t point = 0; point < Matrices::count; ++point) {
                next[0].prefetch(point);
                next[1].prefetch(point);
                multiply_small({room.outputs(point), 1, outputs, room.inputs(point), inputs, room.kernels(point),
                                inputs, tiles.count, false, tiles.first != 0},
                               outputs, inputs);
            }
        });
        for (std::size_t out = 0; out < outputs; ++out) {
            winograd::transform<winograd::ToKernel>(inputs, room.kernels.from(out * inputs), room.inputs);
            for (std::size_t in = 0; in < inputs; ++in) {
                for (std::size_t tap = 0; tap < taps; ++tap) {
                    gradients.of_weights[(((out * inputs) + in) * taps) + tap] = room.inputs(tap)[in];
                }
            }
        }
    }

    Convolution shape_;
    Direction forwards_;
    Direction backwards_;
    std::size_t pairs_;   // Of channels.
    std::size_t widest_;  // The greater number of channels.
};

/// Null for a shape that the library does better.
inline std::unique_ptr<ConvolutionPasses> make_winograd_passes(const Convolution& shape) {
    if (shape.kernel != 3 || shape.stride != 1 || shape.padding > 2 || shape.in.channels % 16 != 0 ||
        shape.out.channels % 16 != 0 || std::min(shape.out.height, shape.out.width) < 2) {
        return nullptr;
    }
    return std::make_unique<WinogradPasses>(shape);
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
