#include "core/running/one_run.h"

#include "core/running/lockstep.h"

namespace gradwire {
namespace {

RunEnd train_to_end(const RunJob& job, RunKeeper& keeper, Trainer& trainer, Lead& lead, const RunMemory& memory) {
    trainer.start();
    trainer.resume(keeper.restore(memory));
    lead.begin(job.index);
    const Position& position = trainer.position();
    Metrics latest;
    Stopwatch since_checkpoint;
    double checkpoint_interval = job.checkpoint_seconds;
    while (position.evaluated_round < trainer.rounds() && !has_diverged(latest)) {
        if (job.stop || since_checkpoint.seconds() > checkpoint_interval) {
            const bool stopping = job.stop;
            since_checkpoint.lap();
            lead.collect();
            keeper.save_checkpoint(position, memory);
            checkpoint_interval = std::max(job.checkpoint_seconds, 100 * since_checkpoint.lap());
            if (stopping) {
                return {Status::interrupted, "", position, trainer.weight_sources()};
            }
        }
        if (!trainer.evaluation_due()) {
            lead.advance();
        } else if (const std::optional<Metrics> metrics = trainer.evaluate(job.stop)) {
            latest = *metrics;
            keeper.add_metrics(position.round, latest);
        }
        keeper.report_progress(position.round, trainer.evaluation_due());
    }
    RunEnd end{has_diverged(latest) ? Status::diverged : Status::finished, "", position};
    if (end.status == Status::finished) {
        end.clients = trainer.client_reports();
        end.shards = trainer.shard_reports();
    }
    end.weights = trainer.weight_sources();
    return end;
}

}  // namespace

void do_run(const RunJob& job, RunKeeper& keeper) {
    const PlannedRun& run = job.plan.runs[job.index];
    // The memory is taken before the run is claimed, so that a lack of it leaves the stored run as it was.
    RunMemory memory(job.backend);
    Courier courier(job.workers, memory);
    std::optional<Trainer> trainer;
    try {
        trainer.emplace(run.record.settings, run.record.seed, job.plan.inputs, memory, courier);
    } catch (const OutOfMemory& failure) {
        keeper.give_up(out_of_memory_text(run.memory_bytes, failure, job.backend));
        return;
    }
    if (!keeper.claim(job.backend.name())) {
        return;
    }
    Lead lead(job.workers, courier, *trainer);
    try {
        keeper.end(train_to_end(job, keeper, *trainer, lead, memory));
    } catch (const std::exception& error) {
        keeper.end({Status::failed, error.what()});
    }
    lead.finish();
}

}  // namespace gradwire
