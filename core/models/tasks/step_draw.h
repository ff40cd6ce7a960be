#pragma once

#include "core/models/tasks/task.h"

namespace gradwire {

/// What is random about one training step. Every task draws alike, so that the same seed gives the same batches.
struct StepDraw {
    Draw draw;          ///< Without its examples and their shares.
    RowStreams random;  ///< Stands for this step, whatever its purpose.
    Padding padding;

    static StepDraw of_round(std::uint64_t seed, std::size_t round, Group workers, std::size_t examples) {
        const RandomStream random{seed, Purpose::batches, static_cast<std::uint32_t>(round),
                                  static_cast<std::uint32_t>(workers.first)};
        return {{{}, {}, (round - 1) * examples, random}, {random}};
    }

    static StepDraw of_client(const LocalBatch& batch) {
        const auto place = static_cast<std::uint32_t>(batch.group.first);
        const auto epoch = static_cast<std::uint32_t>(batch.epoch);
        const RandomStream order{batch.seed, Purpose::batches, 0, place};
        const RandomStream of_step{batch.seed, Purpose::local_step, epoch, static_cast<std::uint32_t>(batch.offset)};
        return {{{}, {}, batch.offset, order, batch.cohort_on_backend, epoch},
                {{.seed = of_step.digest(), .worker = place}}};
    }
};

}  // namespace gradwire
