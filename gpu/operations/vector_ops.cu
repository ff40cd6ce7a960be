#include "gpu/kernels/collectives.cuh"
#include "gpu/kernels/delivery.cuh"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

template <class Rule>
struct TakeStep {
    struct Loaded {
        StepState state;
        float gradient;
    };

    Rule rule;

    [[nodiscard]] __device__ Loaded load(Index row, Index i) const {
        return {load_state(rule, row, i), rule.descent.gradient[row][i]};
    }
    __device__ void store(Index row, Index i, const Loaded& loaded) const {
        take_step(rule, row, i, loaded.state, loaded.gradient);
    }
};

/// A row of the grid makes the moves to one row.
struct MoveRows {
    ConstBatch from;
    const RowMove* moves;
    const Index* begins;  ///< [rows of the grid + 1], into the moves.
    Batch to;
    bool adds;

    __device__ void operator()(const Stripe& stripe) const {
        const Index first = begins[stripe.row];
        const Index end = begins[stripe.row + 1];
        float* target = to[moves[first].to];
        float sums[thread_values] = {};
        for_own_values(stripe.begin, stripe.end, [&](unsigned slot, Index i) { sums[slot] = adds ? target[i] : 0; });
#pragma unroll 4
        for (Index move = first; move < end; ++move) {
            const float* source = from[moves[move].from];
            const float weight = moves[move].weight;
            for_own_values(stripe.begin, stripe.end, [&](unsigned slot, Index i) { sums[slot] += weight * source[i]; });
        }
        for_own_values(stripe.begin, stripe.end, [&](unsigned slot, Index i) { target[i] = sums[slot]; });
    }
};

/// Gram–Schmidt in one block: PowerSGD has few rows, and cuSOLVER's QR can neither replace a dependent one nor be
/// checked without a wait. A thread touches only its own columns.
struct Orthonormalize {
    Batch rows;
    RandomStream random;

    [[nodiscard]] __device__ double dot(Index a, Index b) const {
        double sum = 0;
        for (Index i = threadIdx.x; i < rows.length; i += block_threads) {
            sum += static_cast<double>(rows[a][i]) * rows[b][i];
        }
        return block_sum(sum);
    }

    /// Twice, because once leaves the earlier rows' rounding errors. Returns the length that is left.
    [[nodiscard]] __device__ double project_out(Index row) const {
        for (Index step = 0; step < 2 * row; ++step) {
            const auto overlap = static_cast<float>(dot(row, step % row));
            for (Index i = threadIdx.x; i < rows.length; i += block_threads) {
                rows[row][i] -= overlap * rows[step % row][i];
            }
        }
        return sqrt(dot(row, row));
    }

    __device__ void operator()(const Stripe& /*stripe*/) const {
        for (Index row = 0; row < rows.count; ++row) {
            const double before = sqrt(dot(row, row));
            double length = project_out(row);
            if (length <= dependent_row_share * before && portable::isfinite(length)) {
                for (Index i = threadIdx.x; i < rows.length; i += block_threads) {
                    rows[row][i] = random.for_row(row).normal(i);
                }
                length = project_out(row);
            }
            for (Index i = threadIdx.x; i < rows.length; i += block_threads) {
                rows[row][i] = static_cast<float>(rows[row][i] / length);
            }
        }
    }
};

struct FitScales {
    static constexpr int phases = 2;

    Partials<Pair> partials;
    ConstBatch values;
    ConstBatch guesses;
    Batch scales;

    __device__ void operator()(const Stripe& stripe, int phase) const {
        if (phase == 0) {
            Pair sums{};
#pragma unroll 8
            for (Index i = stripe.begin + threadIdx.x; i < stripe.end; i += block_threads) {
                const double guess = guesses[stripe.row][i];
                sums = sums + Pair{guess * values[stripe.row][i], guess * guess};
            }
            partials.leave(sums);
        } else if (stripe.number == 0) {
            const Pair sums = partials.of_row(stripe);
            if (stripe.leads() && sums.second != 0) {
                scales[stripe.row][0] *= static_cast<float>(sums.first / sums.second);
            }
        }
    }
};

struct Copy {
    ConstBatch from;
    Batch to;
};

void copy_row(const void* argument, cudaStream_t stream) {
    const auto& [from, to] = *static_cast<const Copy*>(argument);
    check(cudaMemcpyAsync(to.data, from.data, to.length * sizeof(float), cudaMemcpyDeviceToDevice, stream), "copy");
}

/// A matrix that all rows share is rounded once.
Factor round_to_bf16(Stream& stream, ConstBatch matrices, const RoundedMatrix& shape, Workspace room) {
    const bool is_shared = matrices.stride == 0;
    const Rows<std::uint16_t> copies{reinterpret_cast<std::uint16_t*>(room.data), is_shared ? 1 : room.count,
                                     shape.bytes() / 2, is_shared ? 0 : room.stride / 2};
    const Index lead = to_index(shape.lead());
    const Index length = to_index(shape.length);
    generate(stream, copies, [=] __device__(Index row, Index i) {
        return formulas::to_bfloat16(i % lead < length ? matrices[row][(i / lead * length) + (i % lead)] : 0);
    });
    return {copies.data, lead, copies.stride};
}

class CudaVectorOps final : public VectorOps {
public:
    CudaVectorOps(Stream& stream, Blas& blas) : stream_(stream), blas_(blas) {}

    void fill(Batch values, float value) override {
        generate(stream_, values, [=] __device__(Index /*row*/, Index /*i*/) { return value; });
    }

    /// One long row takes the runtime's own copy, which is also the yardstick of `gradwire doctor --bench`.
    void copy(ConstBatch from, Batch to) override {
        if (to.count == 1 && to.length >= 1'000'000 && from.data != to.data) {
            stream_.submit({.call = copy_row}, Copy{from, to});
        } else {
            generate(stream_, to, DecodeFloats{from});
        }
    }

    void combine(float a, ConstBatch x, float b, ConstBatch y, Batch out) override {
        generate(stream_, out, [=] __device__(Index row, Index i) { return (a * x[row][i]) + (b * y[row][i]); });
    }

    void add_rows(ConstBatch values, const Target& target) override {
        gather(stream_, values.count, DecodeFloats{values}, PlainSink{target});
    }

    void move_rows(ConstBatch from, std::span<const RowMove> moves, Batch to, bool adds) override {
        std::vector<Index> words(moves.size_bytes() / sizeof(Index));
        std::ranges::copy(std::as_bytes(moves), reinterpret_cast<std::byte*>(words.data()));
        const std::size_t of_moves = words.size();
        for (std::size_t i = 0; i <= moves.size(); ++i) {
            if (i == 0 || i == moves.size() || moves[i].to != moves[i - 1].to) {
                words.push_back(to_index(i));
            }
        }
        const Index* carried = stream_.carry<Index>(words);
        launch(stream_, Grid::tiles(words.size() - of_moves - 1, to.length, tile_values),
               MoveRows{from, reinterpret_cast<const RowMove*>(carried), carried + of_moves, to, adds});
    }

    void sum_squares(ConstBatch values, Rows<double> sums) override {
        sum_rows(stream_, values.length, sums.rows(0, values.count), [=] __device__(Index row, Index i) {
            const double value = values[row][i];
            return value * value;
        });
    }

    void rescale(ConstBatch values, Rows<const double> squares, const Rescaling& rule, Batch out) override {
        launch(stream_, Grid::balanced(out.count, out.length), [=] __device__(const Stripe& stripe) {
            const float factor = rule.factor(squares[stripe.row][0]);
#pragma unroll 4
            for (Index i = stripe.begin + threadIdx.x; i < stripe.end; i += block_threads) {
                out[stripe.row][i] = factor * values[stripe.row][i];
            }
        });
    }

    void take_signs(ConstBatch values, Batch out) override {
        generate(stream_, out, [=] __device__(Index row, Index i) { return formulas::sign_of(values[row][i]); });
    }

    void fit_scales(ConstBatch values, ConstBatch guesses, Batch scales) override {
        const Grid grid = Grid::balanced(values.count, values.length);
        launch(stream_, grid, FitScales{{stream_, grid}, values, guesses, scales});
    }

    void add_normal(Batch values, float deviation, const RandomStream& random) override {
        generate(stream_, values, [=] __device__(Index row, Index i) {
            return values[row][i] + (deviation * random.for_row(row).normal(i));
        });
    }

    void draw_uniform(Batch values, float bound, const RandomStream& random) override {
        generate(stream_, values,
                 [=] __device__(Index row, Index i) { return bound * random.for_row(row).uniform(i); });
    }

    void gemm(const Gemm& product) override {
        Gemm onto_bias = product;
        if (product.bias) {
            spread_bias(stream_, product.bias, product.c.columns(0, product.m * product.n));
            onto_bias.beta = 1;
        }
        if (product.precision != Precision::bf16 || !product.workspace || !blas_.has_tensor_cores()) {
            blas_.gemm(onto_bias);
            return;
        }
        const RoundedMatrix a =
            product.transpose_a ? RoundedMatrix{product.k, product.m} : RoundedMatrix{product.m, product.k};
        const RoundedMatrix b =
            product.transpose_b ? RoundedMatrix{product.n, product.k} : RoundedMatrix{product.k, product.n};
        const Workspace room = product.workspace.rows(0, product.c.count);
        const Factor left = round_to_bf16(stream_, product.a, a, room);
        blas_.gemm_of_bf16(onto_bias, left, round_to_bf16(stream_, product.b, b, room.columns(a.bytes(), b.bytes())));
    }

    void orthonormalize(Batch rows, const RandomStream& random) override {
        launch(stream_, Grid::tiles(1, 1, 1), Orthonormalize{rows, random});
    }

    void form_update(const Update& update) override {
        transform(stream_, update.gradient.count, update.gradient.length, FormUpdate{update});
    }

    void take_step(const OptimizerStep& step) override {
        OptimizerStep carried = step;
        if (auto* adam = std::get_if<AdamStep>(&carried); adam != nullptr && adam->corrections) {
            ConstBatch& list = adam->corrections;
            list.data = stream_.carry(std::span(list.data, list.count * list.stride));
        }
        std::visit([&](const auto& rule) { take(rule); }, carried);
    }

private:
    template <class Rule>
    void take(const Rule& rule) {
        transform(stream_, rule.descent.weights.count, rule.descent.weights.length, TakeStep<Rule>{rule});
    }

    Stream& stream_;
    Blas& blas_;
};

}  // namespace

std::unique_ptr<VectorOps> make_vector_ops(Stream& stream, Blas& blas) {
    return std::make_unique<CudaVectorOps>(stream, blas);
}

}  // namespace gradwire::gpu
