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
    const Quorum* quorum;
    Trim ends;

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
        const Index count = quorum->count;
        const Index trim = quorum->trimmed(ends);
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

/// Σ term(i) for i below `count`, by all threads of a block and for all of them.
template <class Term>
__device__ auto sum_over(Index count, const Term& term) {
    decltype(term(0)) sum = 0;
    for (Index i = threadIdx.x; i < count; i += block_threads) {
        sum += term(i);
    }
    return block_sum(sum);
}

/// Whether value(index) is one of the `taken` least of the quorum's. Counting those before it needs no room to sort in,
/// and all lanes of a warp load the same value.
template <class Value>
__device__ bool is_among_least(Index index, Index taken, const Quorum& quorum, const Value& value) {
    if (index >= quorum.count) {
        return false;
    }
    const double own = value(index);
    Index before = 0;
    for (Index i = 0; i < quorum.count; ++i) {
        const double other = value(i);
        before += other < own || (other == own && i < index) ? 1U : 0U;
    }
    return before < taken;
}

__device__ bool is_near(Index sender, Index other, PairSquares pairs, const Quorum& quorum) {
    return sender < quorum.count &&
           is_among_least(other, quorum.trusted(), quorum, [&](Index i) { return pairs(sender, i); });
}

/// Every block finds the quorum for itself, and moves its own columns.
struct KeepFinite {
    Batch rows;
    Rows<const double> squares;
    Threat threat;
    Quorum* quorum;
    Rows<std::uint64_t> overruns;

    __device__ void operator()(const Stripe& stripe) const {
        const auto senders = static_cast<Index>(rows.count);
        const auto finite = [&](Index row) { return portable::isfinite(squares[0][row]) ? 1U : 0U; };
        const Quorum found = threat.quorum(senders, sum_over(senders, finite));
        if (stripe.leads()) {
            *quorum = found;
            overruns[0][0] += threat.overruns(senders, found) ? 1U : 0U;
        }
        for (Index i = stripe.begin + threadIdx.x; i < stripe.end && found.count != senders; i += block_threads) {
            for (Index from = 0, to = 0; to < found.count; to += finite(from++)) {
                rows[to][i] = rows[from][i];
            }
            for (Index row = found.count; row < senders; ++row) {
                rows[row][i] = 0;
            }
        }
    }
};

struct AddWeighted {
    ConstBatch rows;
    ConstBatch weights;
    Batch sum;

    __device__ void operator()(const Stripe& stripe) const {
        float sums[thread_values] = {};
        for_own_values(stripe.begin, stripe.end, [&](unsigned slot, Index i) { sums[slot] = sum[0][i]; });
#pragma unroll 4
        for (Index row = 0; row < rows.count; ++row) {
            if (const float weight = weights[0][row]; weight != 0) {
                for_own_values(stripe.begin, stripe.end,
                               [&](unsigned slot, Index i) { sums[slot] += weight * rows[row][i]; });
            }
        }
        for_own_values(stripe.begin, stripe.end, [&](unsigned slot, Index i) { sum[0][i] = sums[slot]; });
    }
};

class CudaRobustOps final : public RobustOps {
public:
    CudaRobustOps(Stream& stream, VectorOps& vectors) : stream_(stream), vectors_(vectors) {}

    void keep_finite(Batch rows, Rows<const double> squares, const Threat& threat, Quorum* quorum,
                     Rows<std::uint64_t> overruns) override {
        launch(stream_, Grid::balanced(1, rows.length), KeepFinite{rows, squares, threat, quorum, overruns});
    }

    void spoil_without(const Quorum* quorum, Batch values) override {
        for_each(stream_, values.count, values.length, [=] __device__(Index row, Index i) {
            if (quorum->count == 0) {
                values[row][i] = portable::numeric_limits<float>::quiet_NaN();
            }
        });
    }

    void trimmed_mean(ConstBatch rows, const Quorum* quorum, Trim trim, Batch mean, Workspace /*workspace*/) override {
        generate(stream_, mean, TrimmedMean{rows, quorum, trim});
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

    void sum_nearest(PairSquares pairs, const Quorum* quorum, Group part, Rows<double> scores) override {
        const Index first = to_index(part.first);
        launch(stream_, Grid::tiles(part.count, 1, 1), [=] __device__(const Stripe& stripe) {
            const Index sender = first + stripe.row;
            const double sum = sum_over(quorum->count, [&](Index other) {
                return is_near(sender, other, pairs, *quorum) ? pairs(sender, other) : 0;
            });
            if (stripe.leads()) {
                scores[0][sender] = sum;
            }
        });
    }

    void mix_nearest(ConstBatch rows, PairSquares pairs, const Quorum* quorum, Group part, Batch room,
                     Batch mixed) override {
        const Index first = to_index(part.first);
        for_each(stream_, room.count, room.length, [=] __device__(Index line, Index other) {
            room[line][other] =
                is_near(first + line, other, pairs, *quorum) ? 1 / static_cast<float>(quorum->trusted()) : 0;
        });
        vectors_.gemm({part.count, rows.length, rows.count, room.flat(), rows.flat(), part.own(mixed).flat()});
    }

    void weigh_least(Rows<const double> scores, const Quorum* quorum, bool several, Batch weights) override {
        for_each(stream_, 1, weights.length, [=] __device__(Index /*only*/, Index sender) {
            const Index taken = several ? quorum->trusted() : 1;
            const bool is_taken = is_among_least(sender, taken, *quorum, [&](Index i) { return scores[0][i]; });
            weights[0][sender] = is_taken ? 1 / static_cast<float>(taken) : 0;
        });
    }

    void weigh_inversely(Rows<const double> squares, const Quorum* quorum, double floor, Batch weights) override {
        launch(stream_, Grid::tiles(1, weights.length, block_threads), [=] __device__(const Stripe& stripe) {
            const auto nearness = [&](Index sender) { return formulas::nearness(squares[0][sender], floor); };
            const double total = sum_over(quorum->count, nearness);
            if (const Index sender = stripe.begin + threadIdx.x; sender < stripe.end) {
                weights[0][sender] = sender < quorum->count ? static_cast<float>(nearness(sender) / total) : 0;
            }
        });
    }

    void weigh_clipped(Rows<const double> squares, double radius, Batch weights) override {
        generate(stream_, weights, [=] __device__(Index /*only*/, Index sender) {
            return static_cast<float>(formulas::clip_factor(squares[0][sender], radius));
        });
    }

    void weigh_clipped_mean(Rows<const double> squares, const Quorum* quorum, double radius, Batch weights, Batch rest,
                            Rows<std::uint64_t> clipped) override {
        launch(stream_, Grid::tiles(1, 1, 1), [=] __device__(const Stripe& stripe) {
            const Index count = quorum->count;
            const double total = sum_over(static_cast<Index>(weights.length), [&](Index sender) {
                const double weight = sender < count ? formulas::clip_factor(squares[0][sender], radius) / count : 0;
                weights[0][sender] = static_cast<float>(weight);
                return weight;
            });
            const Index beyond =
                sum_over(count, [&](Index sender) { return portable::sqrt(squares[0][sender]) > radius ? 1U : 0U; });
            if (stripe.leads()) {
                rest[0][0] = static_cast<float>(1 - total);
                clipped[0][0] += beyond;
            }
        });
    }

    void add_weighted(ConstBatch rows, ConstBatch weights, Batch sum) override {
        launch(stream_, Grid::tiles(1, sum.length, tile_values), AddWeighted{rows, weights, sum});
    }

private:
    Stream& stream_;
    VectorOps& vectors_;
};

}  // namespace

std::unique_ptr<RobustOps> make_robust_ops(Stream& stream, VectorOps& vectors) {
    return std::make_unique<CudaRobustOps>(stream, vectors);
}

}  // namespace gradwire::gpu
