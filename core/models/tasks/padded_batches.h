#pragma once

#include "core/models/tasks/batching.h"
#include "core/models/tasks/step_draw.h"

namespace gradwire {

/// On a GPU, a pass for each size of batch would cost more than padding all to the largest. A padded worker draws the
/// examples and the random numbers that it would draw alone.
class PaddedBatches {
public:
    PaddedBatches() = default;
    /// `is_random`: whether the model's steps use StepDraw::random.
    PaddedBatches(RunMemory& memory, const Batching& batching, const std::vector<std::size_t>& shares,
                  std::size_t slot_count, bool is_random);

    /// Whether the run pads at all.
    explicit operator bool() const { return backend_ != nullptr; }
    /// LocalBatch::sizes in a data-parallel round.
    [[nodiscard]] std::span<const std::uint32_t> sizes_of(Group workers) const {
        return *this ? std::span(batches_).subspan(workers.first, workers.count) : std::span<const std::uint32_t>();
    }
    /// Fits what was drawn for batches of the full size to the batch's own sizes, if it has any.
    [[nodiscard]] StepDraw fit(StepDraw drawn, const LocalBatch& batch) const;

private:
    Backend* backend_ = nullptr;
    bool by_epochs_ = false;
    bool is_random_ = false;
    std::vector<std::uint32_t> batches_;  // Per worker.
    Rows<std::uint32_t> sizes_;           // [slots, 1], like the next.
    Rows<std::uint64_t> seeds_;
};

}  // namespace gradwire
