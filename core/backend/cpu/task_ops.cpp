#include <algorithm>
#include <cmath>

#include "core/backend/cpu/operations.h"
#include "core/backend/formulas.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backend/cpu/task_ops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {
namespace {

/// The pixels of one image as floats, moved as `jitter` says.
template <class Stored>
void move_pixels(const Stored* HWY_RESTRICT image, const Extent& extent, const Jitter& jitter,
                 float* HWY_RESTRICT out) {
    if (jitter.down == 0 && jitter.right == 0 && !jitter.mirrored) {
        std::copy_n(image, extent.size(), out);
        return;
    }
    std::fill_n(out, extent.size(), 0.0F);
    for (std::size_t y = 0; y < extent.height; ++y) {
        const std::size_t from_y = y + static_cast<std::size_t>(jitter.down);  // Wraps around above the image.
        for (std::size_t x = 0; x < extent.width && from_y < extent.height; ++x) {
            const std::size_t from_x =
                (jitter.mirrored ? extent.width - 1 - x : x) + static_cast<std::size_t>(jitter.right);
            if (from_x < extent.width) {
                std::copy_n(image + (((from_y * extent.width) + from_x) * extent.channels), extent.channels,
                            out + (((y * extent.width) + x) * extent.channels));
            }
        }
    }
}

void scale_pixels(const Extent& extent, const float* HWY_RESTRICT scaling, float* HWY_RESTRICT values) {
    const std::size_t size = extent.size();
    const std::size_t channels = extent.channels;
    if (size == channels) {
        for (std::size_t i = 0; i < size; ++i) {
            values[i] = (values[i] * scaling[i]) + scaling[size + i];
        }
        return;
    }
    if (channels == 1) {
        std::transform(values, values + size, values, [gain = scaling[0], shift = scaling[1]](float value) HWY_ATTR {
            return (value * gain) + shift;
        });
        return;
    }
    for (std::size_t channel = 0; channel < channels; ++channel) {
        for (std::size_t i = channel; i < size; i += channels) {
            values[i] = (values[i] * scaling[channel]) + scaling[channels + channel];
        }
    }
}

class CpuTaskOps final : public TaskOps {
public:
    void draw_examples(const Draw& draw, Rows<std::uint32_t> chosen) override {
        for (std::size_t row = 0; row < chosen.count; ++row) {
            for (std::size_t i = 0; i < chosen.length; ++i) {
                chosen[row][i] = formulas::drawn_example(draw, row, i);
            }
        }
    }

    void load_images(const Images& images, Rows<const std::uint32_t> chosen, const Augmentation& augmentation,
                     Batch values, Rows<std::int32_t> labels) override {
        const std::size_t size = images.extent.size();
        for (std::size_t row = 0; row < chosen.count; ++row) {
            for (std::size_t example = 0; example < chosen.length; ++example) {
                float* out = values[row] + (example * size);
                const auto load = [&]<class Stored>(const Stored* all) HWY_ATTR {
                    // Examples lie where no hardware prefetcher can guess.
                    constexpr std::size_t ahead = 3;
                    for (std::size_t next = example == 0 ? 0 : example + ahead;
                         next <= example + ahead && next < chosen.length; ++next) {
                        for (std::size_t line = 0; line < size; line += Backend::alignment / sizeof(Stored)) {
                            __builtin_prefetch(all + (chosen[row][next] * size) + line);
                        }
                    }
                    move_pixels(all + (chosen[row][example] * size), images.extent, Jitter(augmentation, row, example),
                                out);
                };
                images.features ? load(images.features[0]) : load(images.pixels[0]);
                scale_pixels(images.extent, images.scaling[0], out);
                labels[row][example] = images.labels[0][chosen[row][example]];
            }
        }
    }

    void cross_entropy(ConstBatch logits, Rows<const std::int32_t> labels, std::size_t batch_size, Batch gradient,
                       Rows<double> totals, const Padding& padding) override {
        const std::size_t classes = logits.length / labels.length;
        for (std::size_t row = 0; row < labels.count; ++row) {
            const std::size_t used = padding.used(row, labels.length);
            const float share = 1.0F / static_cast<float>(padding.used(row, batch_size));
            clear_padding(gradient, row, used * classes);
            for (std::size_t example = 0; example < used; ++example) {
                const float* scores = logits[row] + (example * classes);
                const std::int32_t label = labels[row][example];
                const float* best = std::max_element(scores, scores + classes);
                float sum = 0;
                for (std::size_t c = 0; c < classes; ++c) {
                    sum += std::exp(scores[c] - *best);
                }
                totals[row][0] += std::log(sum) + (*best - scores[label]);
                totals[row][1] += best == scores + label ? 1 : 0;
                if (gradient) {
                    float* slopes = gradient[row] + (example * classes);
                    for (std::size_t c = 0; c < classes; ++c) {
                        // A confident model would otherwise send denormals through every backward product.
                        const float gap = scores[c] - *best;
                        slopes[c] = gap < -60 ? 0 : std::exp(gap) / sum * share;
                    }
                    slopes[label] -= share;
                }
            }
        }
    }

    void squared_error(ConstBatch outputs, ConstBatch targets, Batch gradient, Rows<double> totals,
                       const Padding& padding) override {
        for (std::size_t row = 0; row < outputs.count; ++row) {
            const std::size_t used = padding.used(row, outputs.length);
            const float share = 2 / static_cast<float>(used);
            clear_padding(gradient, row, used);
            for (std::size_t i = 0; i < used; ++i) {
                const float error = outputs[row][i] - targets[row][i];
                totals[row][0] += static_cast<double>(error) * error;
                if (gradient) {
                    gradient[row][i] = share * error;
                }
            }
        }
    }

    void penalize(Penalty penalty, Batch values, ConstBatch offsets, Rows<double> totals,
                  const Padding& padding) override {
        for (std::size_t row = 0; row < values.count; ++row) {
            const std::size_t used = padding.used(row, values.length);
            clear_padding(values, row, used);
            double total = 0;
            for (std::size_t i = 0; i < used; ++i) {
                const float r = values[row][i] - offsets[row][i];
                total += formulas::penalty_value(penalty, r);
                values[row][i] = formulas::penalty_slope(penalty, r);
            }
            totals[row][0] = total;
        }
    }
};

void add_task_ops(const ThreadTeam& /*team*/, Backend::Operations& all) { all.tasks = std::make_unique<CpuTaskOps>(); }

}  // namespace
}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
GRADWIRE_FOR_BEST_TARGET(add_task_ops)
#endif
