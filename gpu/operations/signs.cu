#include "gpu/kernels/collectives.cuh"
#include "gpu/kernels/updates.cuh"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

/// FormUpdate's counterpart for values that are encoded as they are.
struct Unchanged {
    ConstBatch values;

    [[nodiscard]] __device__ float load(Index row, Index i) const { return values[row][i]; }
    static __device__ float store(Index /*row*/, Index /*i*/, float value) { return value; }
};

/// e −= C(e)
struct Settle {
    Batch residual;
    float scale;

    [[nodiscard]] __device__ float load(Index row, Index i) const { return residual[row][i]; }
    __device__ void store(Index row, Index i, float value) const {
        residual[row][i] = value - (value < 0 ? -scale : scale);
    }
};

/// The first phase forms the values, packs their signs and sums their magnitudes. The second needs the scale.
template <class Source>
struct PackSigns {
    static constexpr int phases = 2;
    /// A warp packs this many words at once, which fill one 32-byte sector.
    static constexpr unsigned words = 8;

    Partials<double> magnitudes;
    Source source;
    Index length;
    bool scaled;
    Packets packets;
    Batch residual;  ///< May be empty.

    __device__ void pack(const Stripe& stripe) const {
        double sum = 0;
        for (Index begin = stripe.begin + (warp() * words * warp_lanes); begin < stripe.end;
             begin += words * block_threads) {
            decltype(source.load(0, 0)) loaded[words] = {};
#pragma unroll
            for (unsigned word = 0; word < words; ++word) {
                if (const Index i = begin + (word * warp_lanes) + lane(); i < stripe.end) {
                    loaded[word] = source.load(stripe.row, i);
                }
            }
            float mean = 0;  // Most cards add doubles 64 times slower. Unlike a sum, a mean cannot overflow.
            unsigned own_word = 0;
#pragma unroll
            for (unsigned word = 0; word < words; ++word) {
                const Index i = begin + (word * warp_lanes) + lane();
                const float value = i < stripe.end ? source.store(stripe.row, i, loaded[word]) : 0.0F;
                const unsigned signs = __ballot_sync(all_lanes, value < 0);
                own_word = lane() == word ? signs : own_word;
                mean += fabsf(value) / words;
            }
            if (lane() < words && begin + (lane() * warp_lanes) < stripe.end) {
                packets.payload<std::uint32_t>(stripe.row, 4)[(begin / warp_lanes) + lane()] = own_word;
            }
            sum += mean;
        }
        magnitudes.leave(words * sum);
    }

    __device__ void operator()(const Stripe& stripe, int phase) const {
        if (phase == 0) {
            pack(stripe);
            return;
        }
        if (stripe.number != 0 && !residual) {
            return;
        }
        const float scale = scaled ? static_cast<float>(magnitudes.of_row(stripe) / Larger()(length, 1)) : 1.0F;
        if (stripe.leads()) {
            packets.set_header(stripe.row, Format::signs, sign_payload_bytes(length));
            *packets.payload<float>(stripe.row) = scale;
        }
        if (residual) {
            transform_stripe(stripe, Settle{residual, scale});
        }
    }
};

template <class Source>
void pack(Stream& stream, const Source& source, ConstBatch shape, bool scaled, const Packets& packets, Batch residual) {
    const Grid grid = Grid::balanced(shape.count, shape.length);
    launch(stream, grid, PackSigns<Source>{{stream, grid}, source, grid.length, scaled, packets, residual});
}

}  // namespace

void pack_signs(Stream& stream, ConstBatch values, bool scaled, const Packets& packets) {
    pack(stream, Unchanged{values}, values, scaled, packets, {});
}

void pack_signs_with_feedback(Stream& stream, const Update& update, bool scaled, const Packets& packets) {
    pack(stream, FormUpdate{update}, update.gradient, scaled, packets, update.residual);
}

}  // namespace gradwire::gpu
