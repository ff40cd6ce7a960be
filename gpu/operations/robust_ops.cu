#include "core/backend/formulas.h"
#include "gpu/kernels/collectives.cuh"
#include "gpu/kernels/elementwise.cuh"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

/// A thread per column. It finds the two bounds bit by bit, so it needs no room to sort in, and a warp's loads lie
/// together.
struct TrimmedMean {
    ConstBatch rows;
    Index trim;

    static constexpr Index sign_bit = 0x80000000U;

    /// Orders as the floats do.
    __device__ static Index key_of(float value) {
        const auto bits = portable::bit_cast<Index>(value);
        return (bits & sign_bit) != 0 ? ~bits : bits | sign_bit;
    }
    __device__ static float value_of(Index key) {
        return portable::bit_cast<float>((key & sign_bit) != 0 ? key ^ sign_bit : ~key);
    }

    __device__ float operator()(Index /*row*/, Index column) const {
        const auto count = static_cast<Index>(rows.count);
        Index low = 0;
        Index high = 0;
        for (Index bit = sign_bit; bit != 0; bit /= 2) {
            Index below_low = 0;
            Index below_high = 0;
            for (Index row = 0; row < count; ++row) {
                const Index key = key_of(rows[row][column]);
                below_low += key < (low | bit) ? 1U : 0U;
                below_high += key < (high | bit) ? 1U : 0U;
            }
            low |= below_low <= trim ? bit : 0;
            high |= below_high + trim < count ? bit : 0;
        }
        // With all values moved inside the bounds, the trimmed ones are the bounds.
        double sum = -static_cast<double>(trim) * (static_cast<double>(value_of(low)) + value_of(high));
        for (Index row = 0; row < count; ++row) {
            sum += value_of(Larger()(low, smaller(key_of(rows[row][column]), high)));
        }
        return static_cast<float>(sum / (count - (2 * trim)));
    }
};

class CudaRobustOps final : public RobustOps {
public:
    explicit CudaRobustOps(Stream& stream) : stream_(stream) {}

    void trimmed_mean(ConstBatch rows, std::size_t trim, Batch mean, Workspace /*workspace*/) override {
        generate(stream_, mean, TrimmedMean{rows, to_index(trim)});
    }

    void square_distances(ConstBatch a, ConstBatch b, Rows<double> squares) override {
        launch(stream_, Grid::tiles(a.count, b.count, 1), [=] __device__(const Stripe& pair) {
            double sum = 0;
#pragma unroll 8
            for (Index i = threadIdx.x; i < a.length; i += block_threads) {
                const double gap = a[pair.row][i] - b[pair.number][i];
                sum += gap * gap;
            }
            sum = block_sum(sum);
            if (threadIdx.x == 0) {
                squares[pair.row][pair.number] = sum;
            }
        });
    }

    void mix_moments(ConstBatch rows, Rows<const std::uint32_t> chosen, float a, float b, Batch out) override {
        generate(stream_, out,
                 [=] __device__(Index /*row*/, Index i) { return formulas::mixed_moments(rows, chosen, i, a, b); });
    }

private:
    Stream& stream_;
};

}  // namespace

std::unique_ptr<RobustOps> make_robust_ops(Stream& stream) { return std::make_unique<CudaRobustOps>(stream); }

}  // namespace gradwire::gpu
