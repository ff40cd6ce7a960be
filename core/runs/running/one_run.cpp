#include "core/runs/running/one_run.h"

#include "core/runs/running/ranks/lockstep.h"

namespace gradwire {
namespace {

/// Ctrl-C gives up less work than this rather than wait for a long round.
constexpr double seconds_worth_waiting_for = 30;

void save_checkpoint(RunKeeper& keeper, Trainer& trainer, Lead& lead, const RunMemory& memory) {
    const WorthWaiting saving;
    trainer.catch_up();
    lead.collect();
    keeper.save_checkpoint(trainer.position(), memory);
}

RunEnd finish(RunKeeper& keeper, Trainer& trainer, Lead& lead, const RunMemory& memory) {
    if (keeper.wants_last_state(sum_of(memory.states(), &RunMemory::State::bytes), trainer.position().wall_seconds)) {
        save_checkpoint(keeper, trainer, lead, memory);
    }
    RunEnd end{Status::finished, "", trainer.position()};
    end.clients = trainer.client_reports();
    end.updates = trainer.client_updates(end.clients);
    end.shards = trainer.shard_reports();
    end.weights = trainer.weight_sources();
    return end;
}

/// False if a request to stop has cut a long round short. The rounds since the last checkpoint are then lost, so it
/// waits longer the more of those there are. Ranks would be left waiting for each other, and always finish their round.
bool do_unless_stopped(const RunJob& job, const RunMemory& memory, double unsaved_seconds, FunctionRef<void()> work) {
    if (job.workers == nullptr) {
        memory.grace().allow(job.stop, 0.5 + (unsaved_seconds / 10));
    }
    try {
        work();
    } catch (const Grace::Lost&) {
        return false;
    }
    memory.grace().allow(job.stop, HUGE_VAL);
    return true;
}

RunEnd train_to_end(const RunJob& job, RunKeeper& keeper, Trainer& trainer, Lead& lead, const RunMemory& memory) {
    if (!do_unless_stopped(job, memory, 0, [&] { trainer.start(); })) {
        return {Status::interrupted};
    }
    trainer.resume(keeper.restore(memory));
    lead.begin(job.index);
    const Position& position = trainer.position();
    Position saved = position;
    Stopwatch since_checkpoint;
    double checkpoint_interval = job.checkpoint_seconds;
    std::optional<WorthWaiting> unsaved;
    while (position.evaluated_round < trainer.rounds()) {
        if (job.stop || since_checkpoint.seconds() > checkpoint_interval) {
            const bool stopping = job.stop;
            since_checkpoint.lap();
            save_checkpoint(keeper, trainer, lead, memory);
            checkpoint_interval = std::max(job.checkpoint_seconds, 100 * since_checkpoint.lap());
            unsaved.reset();
            saved = position;
            if (stopping) {
                return {Status::interrupted, "", position, trainer.weight_sources()};
            }
        }
        if (!unsaved && since_checkpoint.seconds() > seconds_worth_waiting_for) {
            unsaved.emplace();
        }
        bool diverged = false;
        if (!trainer.evaluation_due()) {
            if (!do_unless_stopped(job, memory, since_checkpoint.seconds(), [&] { lead.advance(); })) {
                return {Status::interrupted, "", saved};
            }
        } else if (const std::optional<Metrics> metrics = trainer.evaluate(job.stop)) {
            keeper.add_metrics(position.round, *metrics);
            diverged = has_diverged(*metrics);
        }
        keeper.report_progress(position.round, trainer.evaluation_due());
        keeper.rest();
        if (diverged) {
            return {Status::diverged, "", position, trainer.weight_sources()};
        }
    }
    return finish(keeper, trainer, lead, memory);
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
    if (!keeper.claim(job.backend.name(), job.backend.device())) {
        return;
    }
    Lead lead(job.workers, courier, *trainer);
    try {
        RunEnd end = train_to_end(job, keeper, *trainer, lead, memory);
        if (const Value description = trainer->description(); !description.empty()) {
            end.description = to_json(description, false);
        }
        const WorthWaiting storing;
        keeper.end(end);
    } catch (const std::exception& error) {
        keeper.end({Status::failed, error.what()});
    }
    lead.finish();
}

}  // namespace gradwire
