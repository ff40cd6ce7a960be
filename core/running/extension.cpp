#include "core/running/extension.h"

#include <fmt/core.h>

#include <set>

#include "core/optimizer/schedule.h"
#include "core/store/identity.h"

namespace gradwire {
namespace {

bool has_same_rates(const Settings& settings, std::size_t fewer_rounds, std::size_t rounds) {
    const Schedule shorter(settings, fewer_rounds);
    const Schedule longer(settings, rounds);
    for (std::size_t round = 1; round <= fewer_rounds; ++round) {
        if (shorter.rate(round) != longer.rate(round)) {
            return false;
        }
    }
    return true;
}

/// What a user sees of a run, apart from its length. Unlike a lineage, it is known for runs without a kept state.
std::string likeness(const RunRecord& run) {
    return fmt::format("{} {} {}", run.seed, run.experiment, without_length(run.settings).nested().toml());
}

void explain_new_start(const RunRecord& run, const std::vector<RunRecord>& alike, RunListener& listener) {
    const RunRecord* shorter = nullptr;
    const RunRecord* twin = nullptr;
    for (const RunRecord& other : alike) {
        twin = other.settings.nested().toml() == run.settings.nested().toml() ? &other : twin;
        shorter =
            other.rounds < run.rounds && (shorter == nullptr || other.rounds >= shorter->rounds) ? &other : shorter;
    }
    if (twin != nullptr) {
        listener.on_event(
            fmt::format("Run {} has the settings of run {}, but its input files have changed.", run.id, twin->id));
    } else if (shorter != nullptr) {
        listener.on_event(
            fmt::format("Run {} starts at round 0, since run {} left no state for these data. See --keep-state.",
                        run.id, shorter->id));
    }
}

}  // namespace

void extend_shorter_runs(const std::vector<PlannedRun>& planned, std::vector<RunRecord>& records, Store& store,
                         RunListener& listener, const StopFlag& stop) {
    std::set<RunId> own;
    std::ranges::transform(records, std::inserter(own, own.end()), &RunRecord::id);
    std::map<std::string, std::vector<RunRecord>> finished;
    for (const RunRecord& other : store.runs()) {
        if (other.status == Status::finished && !own.contains(other.id)) {
            finished[likeness(other)].push_back(other);
        }
    }
    for (std::size_t index = 0; index < records.size() && !finished.empty() && !stop; ++index) {
        RunRecord& run = records[index];
        if (run.status != Status::queued) {
            continue;
        }
        std::vector<RunRecord> shorter = store.shorter_runs(run, planned[index].lineage);
        std::erase_if(shorter, [&](const RunRecord& other) { return own.contains(other.id); });
        const auto fitting = std::ranges::find_if(shorter, [&](const RunRecord& other) {
            return has_same_rates(planned[index].record.settings, other.rounds, run.rounds);
        });

        if (fitting != shorter.end()) {
            if (store.extend(fitting->id, run.id)) {
                listener.on_event(fmt::format("Run {} extends run {} from {} to {} rounds.", run.id, fitting->id,
                                              fitting->rounds, run.rounds));
                run = store.run(run.id);
            }
        } else if (!shorter.empty()) {
            listener.on_event(fmt::format("Run {} cannot extend run {}, since its learning rates depend on its length.",
                                          run.id, shorter.front().id));
        } else if (const auto alike = finished.find(likeness(run)); alike != finished.end()) {
            explain_new_start(run, alike->second, listener);
        }
    }
}

}  // namespace gradwire
