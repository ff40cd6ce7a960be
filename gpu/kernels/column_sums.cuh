#pragma once

#include "gpu/kernels/collectives.cuh"

namespace gradwire::gpu {

/// A row of the grid is `width` neighbouring columns of one worker, and a stripe is some of their lines. The threads
/// take as many lines at once as fit, so that their reads are neighbours even if there are few columns.
template <class Term, class Finish>
struct ColumnSums {
    static constexpr int phases = 2;

    Index columns;
    Index width;
    Index bands;     ///< Per worker.
    Pair* partials;  ///< [blocks, width]; unused if there is one stripe.
    Term term;
    Finish finish;

    __device__ void operator()(const Stripe& stripe, int phase) const {
        if (phase == 1 && (stripe.count == 1 || stripe.number != 0)) {
            return;
        }
        const Index worker = stripe.row / bands;
        const Index place = threadIdx.x % width;
        const Index column = (stripe.row % bands * width) + place;
        const Index lines = block_threads / width;
        const Index own_line = threadIdx.x / width;
        Pair sum{};
        if (own_line < lines && column < columns && phase == 0) {
#pragma unroll 4
            for (Index line = stripe.begin + own_line; line < stripe.end; line += lines) {
                sum = sum + term(worker, (line * columns) + column, column);
            }
        } else if (own_line < lines && column < columns) {
            for (Index number = own_line; number < stripe.count; number += lines) {
                sum = sum + partials[((blockIdx.x + number) * width) + place];
            }
        }
        __shared__ Pair sums[block_threads];
        sums[threadIdx.x] = sum;
        __syncthreads();
        if (own_line != 0 || column >= columns) {
            return;
        }
        for (Index line = 1; line < lines; ++line) {
            sum = sum + sums[(line * width) + place];
        }
        if (phase == 1 || stripe.count == 1) {
            finish(worker, column, sum);
        } else {
            partials[(blockIdx.x * width) + place] = sum;
        }
    }
};

/// With each row of `values` as a matrix of `columns`: finish(worker, column, Σ term(worker, i, column)).
template <class Term, class Finish>
void sum_by_column(Stream& stream, ConstBatch values, std::size_t columns, const Term& term, const Finish& finish) {
    const std::size_t width = std::min<std::size_t>(columns, warp_lanes);
    const std::size_t bands = ceil_div(columns, width);
    const Grid grid = Grid::balanced(values.count * bands, to_index(values.length) / columns, 256);
    Pair* partials = stream.scratch<Pair>(grid.stripes == 1 ? 0 : grid.blocks() * width);
    launch(stream, grid,
           ColumnSums<Term, Finish>{to_index(columns), to_index(width), to_index(bands), partials, term, finish});
}

}  // namespace gradwire::gpu
