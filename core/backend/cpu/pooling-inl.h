// Maximum and average pooling of one worker's examples, vectorized over channels.

#include "core/backend/cpu/simd-inl.h"
#include "core/backend/layer_ops.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

/// A pooling window. Side = 0 takes its size from the shape; a constant lets the compiler unroll the usual 2 × 2.
template <std::size_t Side>
class Window {
public:
    explicit Window(const Pooling& shape) : shape_(shape) {}

    void forward(std::size_t examples, const float* input, float* output) const {
        for_outputs(examples, true, [=, *this](auto d, std::size_t in, std::size_t out) HWY_ATTR {
            hn::StoreU(shape_.average ? mean(d, input + in) : largest(d, input + in), d, output + out);
        });
    }

    void backward(std::size_t examples, const float* input, const float* slopes, float* input_gradient) const {
        // Where each input is in exactly one window, its gradient is simply stored.
        const bool tiles = shape_.window_height == shape_.stride && shape_.window_width == shape_.stride &&
                           shape_.in.positions() == shape_.out.positions() * shape_.stride * shape_.stride;
        std::fill_n(input_gradient, tiles ? 0 : examples * shape_.in.size(), 0.0F);
        for_outputs(examples, tiles, [=, *this](auto d, std::size_t in, std::size_t out) HWY_ATTR {
            const auto give = [&](auto slope, std::size_t cell) HWY_ATTR {
                float* place = input_gradient + in + cell;
                hn::StoreU(tiles ? slope : hn::Add(hn::LoadU(d, place), slope), d, place);
            };
            auto slope = hn::LoadU(d, slopes + out);
            if (shape_.average) {
                slope = hn::Mul(slope, hn::Set(d, share()));
                for_cells([&](std::size_t cell) HWY_ATTR { give(slope, cell); });
                return;
            }
            const auto maximum = largest(d, input + in);
            for_cells([&](std::size_t cell) HWY_ATTR {
                const auto chosen = hn::Eq(hn::LoadU(d, input + in + cell), maximum);
                give(hn::IfThenElseZero(chosen, slope), cell);
                slope = hn::IfThenZeroElse(chosen, slope);
            });
        });
    }

private:
    [[nodiscard]] float share() const { return 1.0F / static_cast<float>(shape_.window_height * shape_.window_width); }

    template <class Visit>
    HWY_INLINE void for_cells(const Visit& visit) const {
        for (std::size_t y = 0; y < (Side == 0 ? shape_.window_height : Side); ++y) {
            for (std::size_t x = 0; x < (Side == 0 ? shape_.window_width : Side); ++x) {
                visit(((y * shape_.in.width) + x) * shape_.in.channels);
            }
        }
    }

    /// Calls step(d, the window's first input, the output). If a step `may_repeat`, the last channels overlap the
    /// others.
    template <class Step>
    HWY_INLINE void for_outputs(std::size_t examples, bool may_repeat, const Step step) const {
        const Pooling shape = shape_;
        const std::size_t channels = shape.in.channels;
        for (std::size_t line = 0; line < examples * shape.out.height; ++line) {
            const std::size_t top =
                (line / shape.out.height * shape.in.height) + (line % shape.out.height * shape.stride);
            const auto along_line = [&](auto d, std::size_t channel) HWY_ATTR {
                for (std::size_t x = 0; x < shape.out.width; ++x) {
                    step(d, (((top * shape.in.width) + (x * shape.stride)) * channels) + channel,
                         (((line * shape.out.width) + x) * channels) + channel);
                }
            };
            const bool overlaps = may_repeat && channels > 4 && channels % 4 != 0;
            for_lanes(0, overlaps ? channels / 4 * 4 : channels, along_line);
            if (overlaps) {
                for_lanes(channels - 4, channels, along_line);
            }
        }
    }

    template <class D>
    HWY_INLINE auto largest(D d, const float* first) const {
        auto maximum = hn::LoadU(d, first);
        for_cells([&](std::size_t cell) HWY_ATTR { maximum = hn::Max(maximum, hn::LoadU(d, first + cell)); });
        return maximum;
    }

    template <class D>
    HWY_INLINE auto mean(D d, const float* first) const {
        auto sum = hn::Zero(d);
        for_cells([&](std::size_t cell) HWY_ATTR { sum = hn::Add(sum, hn::LoadU(d, first + cell)); });
        return hn::Mul(sum, hn::Set(d, share()));
    }

    Pooling shape_;
};

template <class Use>
HWY_INLINE void with_window(const Pooling& shape, const Use& use) {
    if (shape.window_height == 2 && shape.window_width == 2) {
        use(Window<2>(shape));
    } else {
        use(Window<0>(shape));
    }
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
