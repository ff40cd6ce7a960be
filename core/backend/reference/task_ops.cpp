#include <algorithm>
#include <cmath>

#include "core/backend/formulas.h"
#include "core/backend/reference/operations.h"

namespace gradwire::reference {
namespace {

/// Visits the items that are no padding. The others' part of `results` becomes 0.
template <class T, class Visit>
void for_each_used(Rows<T> items, const Padding& padding, Batch results, const Visit& visit) {
    for (std::size_t row = 0; row < items.count && items.length != 0; ++row) {
        const std::size_t used = padding.used(row, items.length);
        clear_padding(results, row, results.length / items.length * used);
        for (std::size_t i = 0; i < used; ++i) {
            visit(row, i);
        }
    }
}

class ReferenceTaskOps final : public TaskOps {
public:
    void draw_examples(const Draw& draw, Rows<std::uint32_t> chosen) override {
        for_each_value(chosen,
                       [&](std::size_t row, std::size_t i) { chosen[row][i] = formulas::drawn_example(draw, row, i); });
    }

    void load_images(const Images& images, Rows<const std::uint32_t> chosen, const Augmentation& augmentation,
                     Batch values, Rows<std::int32_t> labels) override {
        const Extent& extent = images.extent;
        for_each_value(chosen, [&](std::size_t row, std::size_t example) {
            labels[row][example] = images.labels[0][chosen[row][example]];
            const std::size_t image = chosen[row][example] * extent.size();
            const Jitter jitter(augmentation, row, example);
            for (std::size_t i = 0; i < extent.size(); ++i) {
                const std::size_t channel = i % extent.channels;
                const std::size_t column = i / extent.channels % extent.width;
                const std::size_t y = (i / extent.channels / extent.width) + static_cast<std::size_t>(jitter.down);
                const std::size_t x =
                    (jitter.mirrored ? extent.width - 1 - column : column) + static_cast<std::size_t>(jitter.right);
                const bool inside = y < extent.height && x < extent.width;
                const float pixel = inside ? formulas::stored_value(
                                                 images, image + (((y * extent.width) + x) * extent.channels) + channel)
                                           : 0;
                values[row][(example * extent.size()) + i] =
                    (pixel * images.scaling[0][channel]) + images.scaling[0][extent.channels + channel];
            }
        });
    }

    void cross_entropy(ConstBatch logits, Rows<const std::int32_t> labels, std::size_t batch_size, Batch gradient,
                       Rows<double> totals, const Padding& padding) override {
        const std::size_t classes = logits.length / labels.length;
        for_each_used(labels, padding, gradient, [&](std::size_t row, std::size_t example) {
            const std::span scores(logits[row] + (example * classes), classes);
            const auto label = static_cast<std::size_t>(labels[row][example]);
            const auto best = std::ranges::max_element(scores);
            double sum = 0;
            for (const double score : scores) {
                sum += std::exp(score - *best);
            }
            totals[row][0] += std::log(sum) + *best - scores[label];
            totals[row][1] += best - scores.begin() == labels[row][example] ? 1 : 0;
            for (std::size_t c = 0; c < classes && gradient; ++c) {
                const double slope = (std::exp(static_cast<double>(scores[c]) - *best) / sum) - (c == label ? 1 : 0);
                gradient[row][(example * classes) + c] =
                    static_cast<float>(slope / static_cast<double>(padding.used(row, batch_size)));
            }
        });
    }

    void squared_error(ConstBatch outputs, ConstBatch targets, Batch gradient, Rows<double> totals,
                       const Padding& padding) override {
        for_each_used(outputs, padding, gradient, [&](std::size_t row, std::size_t i) {
            const double error = static_cast<double>(outputs[row][i]) - targets[row][i];
            totals[row][0] += error * error;
            if (gradient) {
                gradient[row][i] =
                    static_cast<float>(2 * error / static_cast<double>(padding.used(row, outputs.length)));
            }
        });
    }

    void penalize(Penalty penalty, Batch values, ConstBatch offsets, Rows<double> totals,
                  const Padding& padding) override {
        for_each_value(totals, [&](std::size_t row, std::size_t i) { totals[row][i] = 0; });
        for_each_used(values, padding, values, [&](std::size_t row, std::size_t i) {
            const float r = values[row][i] - offsets[row][i];
            totals[row][0] += formulas::penalty_value(penalty, r);
            values[row][i] = formulas::penalty_slope(penalty, r);
        });
    }
};

}  // namespace

std::unique_ptr<TaskOps> make_task_ops() { return std::make_unique<ReferenceTaskOps>(); }

}  // namespace gradwire::reference
