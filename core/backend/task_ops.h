#pragma once

#include <cstddef>
#include <cstdint>

#include "core/backend/layer_ops.h"

namespace gradwire {

/// Which examples workers use next. A worker goes through its share in a new random order each epoch, and a batch
/// may span two epochs.
struct Draw {
    Rows<const std::uint32_t> examples;     ///< [1, all shares], share after share.
    Rows<const std::uint32_t> share_begin;  ///< [1, workers + 1]
    std::uint64_t drawn_before = 0;         ///< Per worker.
    RandomStream random;                    ///< Its worker is the first row's; its round is replaced by the epoch.
    Rows<const std::uint32_t> owners;       ///< [1, rows]: if given, the workers that the rows stand for.
    std::uint32_t first_epoch = 0;
    /// In place of `examples`, [1, workers]: a share is so many numbers from its begin on, in runs that lie apart.
    Rows<const std::uint32_t> share_size;
    std::uint32_t run_length = 1;
    std::uint32_t run_distance = 1;
    Padding batches;  ///< If given, `drawn_before` counts batches, and each row's have a size of their own.
};

struct Images {
    Extent extent;
    Rows<const std::uint8_t> pixels;  ///< [1, examples · extent.size()]
    Rows<const std::int32_t> labels;  ///< [1, examples]
    ConstBatch scaling;               ///< [1, 2 · channels]: value = pixel·scaling[c] + scaling[channels + c]
    ConstBatch features;              ///< If given, it takes the place of the pixels.
};

struct Augmentation {
    std::size_t crop_padding = 0;  ///< Shift by up to this many pixels each way; black comes in.
    bool flip = false;             ///< Mirror half of the images left to right.
    RowStreams random;
};

/// What Augmentation does to one example: pixel (y, x) comes from (y + down, (mirrored x) + right).
struct Jitter {
    std::ptrdiff_t down = 0;
    std::ptrdiff_t right = 0;
    bool mirrored = false;

    GRADWIRE_PORTABLE Jitter(const Augmentation& augmentation, std::size_t row, std::size_t example) {
        const auto words = augmentation.random.for_row(row).block(static_cast<std::uint32_t>(example));
        const auto padding = static_cast<std::ptrdiff_t>(augmentation.crop_padding);
        down = (words[0] % ((2 * padding) + 1)) - padding;
        right = (words[1] % ((2 * padding) + 1)) - padding;
        mirrored = augmentation.flip && (words[2] & 1U) != 0;
    }
};

enum class Penalty : std::uint8_t {
    half_square,  ///< r²/2
    magnitude,    ///< |r|, whose slope at 0 counts as +1.
    softplus,     ///< ln(1 + eʳ)
};

/// What goes into a model and what comes out: batches and losses.
class TaskOps {
public:
    virtual ~TaskOps() = default;

    virtual void draw_examples(const Draw& draw, Rows<std::uint32_t> chosen) = 0;
    virtual void load_images(const Images& images, Rows<const std::uint32_t> chosen, const Augmentation& augmentation,
                             Batch values, Rows<std::int32_t> labels) = 0;
    /// totals[i] += {summed cross-entropy, examples classed correctly}. `gradient`, if given, receives that of the
    /// row's loss over `batch_size`, or over what the padding leaves. Padding adds nothing, and its gradient is 0.
    virtual void cross_entropy(ConstBatch logits, Rows<const std::int32_t> labels, std::size_t batch_size,
                               Batch gradient, Rows<double> totals, const Padding& padding) = 0;
    /// The same for the summed squares of outputs − targets, which go to totals[i][0].
    virtual void squared_error(ConstBatch outputs, ConstBatch targets, Batch gradient, Rows<double> totals,
                               const Padding& padding) = 0;
    /// With r = values − offsets: totals[i][0] = Σ penalty(r), and the values become the penalty's slopes at r.
    virtual void penalize(Penalty penalty, Batch values, ConstBatch offsets, Rows<double> totals,
                          const Padding& padding) = 0;
};

}  // namespace gradwire
