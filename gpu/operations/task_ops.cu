#include "core/backend/formulas.h"
#include "gpu/kernels/collectives.cuh"
#include "gpu/kernels/elementwise.cuh"
#include "gpu/kernels/image.cuh"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

/// A warp per example.
struct CrossEntropy {
    static constexpr int phases = 2;

    Partials<Pair> partials;
    ConstBatch logits;
    Rows<const std::int32_t> labels;
    Index classes;
    Index batch_size;
    Batch gradient;
    Rows<double> totals;
    Padding padding;

    /// The first of the largest scores, in every lane.
    [[nodiscard]] __device__ Index best_class(const float* scores) const {
        Index best = 0;
        float largest = scores[0];
        for (Index c = lane(); c < classes; c += warp_lanes) {
            if (largest < scores[c]) {
                largest = scores[c];
                best = c;
            }
        }
        for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
            const float other_score = __shfl_xor_sync(all_lanes, largest, distance);
            const Index other = __shfl_xor_sync(all_lanes, best, distance);
            if (largest < other_score || (largest == other_score && other < best)) {
                largest = other_score;
                best = other;
            }
        }
        return best;
    }

    /// The loss, and 1 if the example is classed correctly.
    [[nodiscard]] __device__ Pair classify(Index row, Index example) const {
        if (example >= padding.used(row, labels.length)) {
            for (Index c = lane(); c < classes && gradient; c += warp_lanes) {
                gradient[row][(example * classes) + c] = 0;
            }
            return {};
        }
        const auto size = static_cast<float>(padding.used(row, batch_size));
        const float* scores = logits[row] + (std::size_t{example} * classes);
        const auto label = static_cast<Index>(labels[row][example]);
        const Index best = best_class(scores);
        const float largest = scores[best];
        float sum = 0;
        for (Index c = lane(); c < classes; c += warp_lanes) {
            sum += expf(scores[c] - largest);
        }
        sum = warp_sum(sum);
        for (Index c = lane(); c < classes && gradient; c += warp_lanes) {
            const float slope = (expf(scores[c] - largest) / sum) - (c == label ? 1.0F : 0.0F);
            gradient[row][(example * classes) + c] = slope / size;
        }
        return {logf(sum) + (static_cast<double>(largest) - scores[label]), best == label ? 1.0 : 0.0};
    }

    __device__ void operator()(const Stripe& stripe, int phase) const {
        if (phase == 0) {
            Pair sums{};
            for (Index example = stripe.begin + warp(); example < stripe.end; example += block_warps) {
                sums = sums + classify(stripe.row, example);
            }
            partials.leave(lane() == 0 ? sums : Pair{});
        } else if (stripe.number == 0) {
            const Pair sums = partials.of_row(stripe);
            if (stripe.leads()) {
                totals[stripe.row][0] += sums.first;
                totals[stripe.row][1] += sums.second;
            }
        }
    }
};

class CudaTaskOps final : public TaskOps {
public:
    explicit CudaTaskOps(Stream& stream) : stream_(stream) {}

    void draw_examples(const Draw& draw, Rows<std::uint32_t> chosen) override {
        for_each(stream_, chosen.count, chosen.length,
                 [=] __device__(Index row, Index i) { chosen[row][i] = formulas::drawn_example(draw, row, i); });
    }

    void load_images(const Images& images, Rows<const std::uint32_t> chosen, const Augmentation& augmentation,
                     Batch values, Rows<std::int32_t> labels) override {
        const Image image(images.extent);
        const Index size = to_index(images.extent.size());
        launch(stream_, Grid::tiles(chosen.count, chosen.length * size, size), [=] __device__(const Stripe& stripe) {
            const std::size_t example = chosen[stripe.row][stripe.number];
            if (threadIdx.x == 0) {
                labels[stripe.row][stripe.number] = images.labels[0][example];
            }
            const Jitter jitter(augmentation, stripe.row, stripe.number);
            for (Index i = threadIdx.x; i < size; i += block_threads) {
                Cell at = image.cell(i);
                at.y += static_cast<Index>(jitter.down);
                at.x = (jitter.mirrored ? image.width.value() - 1 - at.x : at.x) + static_cast<Index>(jitter.right);
                const float pixel =
                    image.holds(at) ? formulas::stored_value(images, (example * size) + image.index(at)) : 0;
                values[stripe.row][stripe.begin + i] =
                    (pixel * images.scaling[0][at.channel]) + images.scaling[0][image.channels.value() + at.channel];
            }
        });
    }

    void cross_entropy(ConstBatch logits, Rows<const std::int32_t> labels, std::size_t batch_size, Batch gradient,
                       Rows<double> totals, const Padding& padding) override {
        const Grid grid = Grid::balanced(labels.count, labels.length, 32);
        const Index classes = to_index(logits.length) / to_index(labels.length);
        launch(stream_, grid,
               CrossEntropy{{stream_, grid}, logits, labels, classes, to_index(batch_size), gradient, totals, padding});
    }

    void squared_error(ConstBatch outputs, ConstBatch targets, Batch gradient, Rows<double> totals,
                       const Padding& padding) override {
        launch(stream_, Grid::tiles(outputs.count, 1, 1), [=] __device__(const Stripe& stripe) {
            const std::size_t used = padding.used(stripe.row, outputs.length);
            const float share = used == 0 ? 0 : 2 / static_cast<float>(used);
            double squares = 0;
            for (Index i = threadIdx.x; i < outputs.length; i += block_threads) {
                const float error = i < used ? outputs[stripe.row][i] - targets[stripe.row][i] : 0;
                squares += static_cast<double>(error) * error;
                if (gradient) {
                    gradient[stripe.row][i] = share * error;
                }
            }
            squares = block_sum(squares);
            if (stripe.leads()) {
                totals[stripe.row][0] += squares;
            }
        });
    }

    void penalize(Penalty penalty, Batch values, ConstBatch offsets, Rows<double> totals,
                  const Padding& padding) override {
        sum_rows(stream_, values.length, totals, [=] __device__(Index row, Index i) {
            const float r = values[row][i] - offsets[row][i];
            const bool counts = i < padding.used(row, values.length);
            values[row][i] = counts ? formulas::penalty_slope(penalty, r) : 0;
            return counts ? formulas::penalty_value(penalty, r) : 0;
        });
    }

private:
    Stream& stream_;
};

}  // namespace

std::unique_ptr<TaskOps> make_task_ops(Stream& stream) { return std::make_unique<CudaTaskOps>(stream); }

}  // namespace gradwire::gpu
