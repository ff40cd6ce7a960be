#include "core/analysis/inspection/inspection.h"

#include <fmt/core.h>

#include "core/round/training/trainer.h"

namespace gradwire {

std::optional<Inspection> inspect_round(Settings settings, std::uint64_t seed, std::size_t round, Inputs& inputs,
                                        Backend& backend, const StopFlag& stop,
                                        FunctionRef<void(std::size_t)> reached) {
    const std::size_t exchange = Rhythm(settings, SIZE_MAX).next_exchange(round);
    settings.set("training.evaluate_every", Value::whole(exchange));  // Only such rounds keep what was sent.
    RunMemory memory(backend);
    Trainer trainer(settings, seed, inputs, memory);
    if (round > trainer.rounds()) {
        throw InputError(fmt::format("the run has no round {}; its last is {}.", round, trainer.rounds()));
    }
    round = std::min(exchange, trainer.rounds());
    trainer.start();
    while (trainer.position().round < round) {
        if (stop) {
            return std::nullopt;
        }
        trainer.advance();
        reached(trainer.position().round);
    }
    Inspection inspection{.round = round, .clients = trainer.client_reports(), .shards = trainer.shard_reports()};
    trainer.inspect(inspection);
    return inspection;
}

}  // namespace gradwire
