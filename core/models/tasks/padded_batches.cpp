#include "core/models/tasks/padded_batches.h"

namespace gradwire {

PaddedBatches::PaddedBatches(RunMemory& memory, const Batching& batching, const std::vector<std::size_t>& shares,
                             std::size_t slot_count, bool is_random)
    : by_epochs_(batching.by_epochs), is_random_(is_random) {
    if (memory.backend().is_gpu() && batching.is_uneven(shares)) {
        backend_ = &memory.backend();
        batches_ = transformed(shares,
                               [&](std::size_t share) { return static_cast<std::uint32_t>(batching.examples(share)); });
        sizes_ = memory.joined<std::uint32_t>(slot_count, 1);
        seeds_ = memory.joined<std::uint64_t>(slot_count, 1);
    }
}

StepDraw PaddedBatches::fit(StepDraw drawn, const LocalBatch& batch) const {
    if (batch.sizes.empty()) {
        return drawn;
    }
    backend_->upload(batch.sizes, batch.group.borrow(sizes_));
    drawn.padding = {batch.group.borrow(sizes_)};
    if (by_epochs_) {
        return drawn;
    }
    // Batches run on, so each begins where its own size says. A client's random numbers depend on that place.
    drawn.draw.drawn_before /= batch.examples;
    drawn.draw.batches = drawn.padding;
    if (is_random_ && batch.offset != 0) {
        const auto seed_of = [&](std::uint32_t size) {
            LocalBatch alone = batch;
            alone.offset = drawn.draw.drawn_before * size;
            return StepDraw::of_client(alone).random.first.seed;
        };
        backend_->upload(transformed(batch.sizes, seed_of), batch.group.borrow(seeds_));
        drawn.random.seeds = batch.group.borrow(seeds_);
    }
    return drawn;
}

}  // namespace gradwire
