#include "core/runs/running/runner.h"

#include <fmt/format.h>

#include <set>

#include "core/base/support/text.h"
#include "core/methods/optimizers/schedule.h"
#include "core/round/rhythm.h"
#include "core/runs/store/format_1.h"
#include "core/runs/store/run_record.h"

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

/// Empty if the longer run begins as the shorter one went.
std::string obstacle_to_extending(const Settings& settings, std::size_t fewer_rounds, std::size_t rounds) {
    if (!Rhythm(settings, fewer_rounds).ends_in_step()) {
        return "that ended with an exchange out of turn";
    }
    if (settings.has("privacy.target_epsilon")) {
        return "its noise depends on its length";
    }
    return has_same_rates(settings, fewer_rounds, rounds) ? "" : "its learning rates depend on its length";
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

void extend_run(const RunRecord& shorter, RunRecord& run, Store& store, RunListener& listener) {
    try {
        if (store.extend(shorter.id, run.id)) {
            listener.on_event(fmt::format("Run {} extends run {} from {} to {} rounds.", run.id, shorter.id,
                                          shorter.rounds, run.rounds));
            run = store.run(run.id);
        }
    } catch (const DamagedStore& damage) {
        listener.on_warning(fmt::format("{} Run {} starts at round 0.", damage.what(), run.id));
    }
}

/// Without the defaults that have changed since format 1, whose identities thus stand for the former ones.
Settings without_new_defaults(const Settings& settings) {
    Settings::Map kept = settings.values();
    std::erase_if(kept, [&](const auto& entry) {
        return entry.second.place.text().empty() && !format_1::was_default(settings, entry.first);
    });
    return {std::move(kept), {}};
}

/// The flags that give a run the former defaults of a stored one.
std::string flags_for(const Settings& stored, const Settings& planned) {
    const Settings same = without_new_defaults(planned);
    std::vector<std::string> flags;
    for (const auto& [key, value] : planned.values()) {
        if (!same.has(key) && stored.has(key) && stored.value(key).toml() != value.toml()) {
            const std::string word = key + '=' + stored.value(key).text();
            flags.push_back(
                fmt::format("--set {0}{1}{0}", word.find_first_of(" [") == std::string::npos ? "" : "'", word));
        }
    }
    return join(flags, " ");
}

}  // namespace

void explain_changed_defaults(const std::vector<PlannedRun>& planned, const std::vector<RunRecord>& records,
                              const Store& store, RunListener& listener) {
    std::map<std::tuple<std::string, std::uint64_t, std::string>, RunRecord> former;
    for (const RunRecord& run : store.runs()) {
        if (!run.inputs && run.status != Status::queued) {
            former.try_emplace({run.experiment, run.seed, run.identity}, run);
        }
    }
    std::map<std::string, std::set<RunId>> by_flags;
    for (std::size_t index = 0; index < planned.size() && !former.empty(); ++index) {
        const RunRecord& run = planned[index].record;
        const auto stored =
            former.find({run.experiment, run.seed,
                         format_1::identity_of(without_new_defaults(run.settings), run.inputs.value_or(""))});
        if (stored != former.end() && records[index].status == Status::queued) {
            by_flags[flags_for(stored->second.settings, run.settings)].insert(stored->second.id);
        }
    }
    for (const auto& [flags, ids] : by_flags) {
        listener.on_warning(fmt::format(
            "Defaults have changed since run{} {} went into the store, so training starts anew. To go on with what is "
            "stored, add {}",
            ids.size() == 1 ? "" : "s", fmt::join(ids, ", "), flags));
    }
}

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
            return obstacle_to_extending(planned[index].record.settings, other.rounds, run.rounds).empty();
        });

        if (fitting != shorter.end()) {
            extend_run(*fitting, run, store, listener);
        } else if (!shorter.empty()) {
            listener.on_event(
                fmt::format("Run {} cannot extend run {}, since {}.", run.id, shorter.front().id,
                            obstacle_to_extending(planned[index].record.settings, shorter.front().rounds, run.rounds)));
        } else if (const auto alike = finished.find(likeness(run)); alike != finished.end()) {
            explain_new_start(run, alike->second, listener);
        }
    }
}

}  // namespace gradwire
