#include "core/runs/running/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "core/base/support/text.h"
#include "core/base/support/version.h"
#include "core/runs/running/extension.h"
#include "core/runs/running/ranks/company.h"
#include "core/runs/running/side_by_side.h"
#include "core/runs/running/stored_run.h"
#include "core/runs/running/winners.h"

namespace gradwire {
namespace {

/// A run waits as long as another program holds the store, as a long query does on a network file system.
Patience patience_of_runs(const Store& store, RunListener& listener, const StopFlag& stop) {
    return [&, waited = 0.0](double seconds) mutable {
        constexpr double seconds_of_silence = 10;
        if (std::exchange(waited, seconds) < seconds_of_silence && seconds >= seconds_of_silence) {
            listener.on_warning(
                fmt::format("Waiting for another program, which is holding {}.", store.path().string()));
        }
        return !stop || seconds < usual_seconds_of_patience;
    };
}

std::vector<RunRecord> records_of(const std::vector<PlannedRun>& runs) {
    std::vector<RunRecord> records;
    std::ranges::transform(runs, std::back_inserter(records), &PlannedRun::record);
    return records;
}

class Runner {
public:
    Runner(Plan& plan, const std::vector<PlannedRun>& runs, Store& store, Backend& backend, const RunOptions& options,
           RunListener& listener, const StopFlag& stop)
        : plan_(plan),
          runs_(runs),
          store_(store),
          backend_(backend),
          options_(options),
          listener_(listener),
          stop_(stop) {}

    RunOutcome run_all() {
        std::vector<RunRecord> records = store_.enqueue(records_of(runs_));
        if (!options_.rerun) {
            explain_changed_defaults(runs_, records, store_, listener_);
            extend_shorter_runs(runs_, records, store_, listener_, stop_);
        }
        follow_renamed_variants(records);
        take_up_reruns(records);
        listener_.on_queued(records);

        RunOutcome outcome;
        std::vector<std::size_t> pending;
        std::vector<const PlannedRun*> pending_runs;
        for (std::size_t index = 0; index < records.size(); ++index) {
            outcome.runs.push_back(records[index].id);
            if (!records[index].is_complete()) {
                pending.push_back(index);
                pending_runs.push_back(&runs_[index]);
                pace_.rounds += records[index].rounds;
            }
        }
        pace_.runs = pending.size();
        report_stored(records);
        if (options_.keep_state == KeepState::all) {
            store_.pin_states(outcome.runs);
        }
        std::deque<StoredRun> begun;
        const auto with_status = [&](Status status) {
            return static_cast<std::size_t>(std::ranges::count(begun, status, &StoredRun::status));
        };
        do_runs(options_.side_by_side ? most_at_once(pending_runs, backend_) : 1, [&]() -> std::optional<Errand> {
            if (begun.size() == pending.size() || stop_ || with_status(Status::interrupted) != 0) {
                return std::nullopt;
            }
            const std::size_t index = pending[begun.size()];
            return Errand{index_in_plan(runs_[index]), begun.emplace_back(runs_[index], records[index].id, store_,
                                                                          listener_, pace_, options_.keep_state)};
        });
        if (store_.ran_out_of_room()) {
            store_.report_lack_of_room();
        }
        outcome.failures = with_status(Status::failed);
        outcome.interrupted = begun.size() < pending.size() || with_status(Status::interrupted) != 0;
        return outcome;
    }

private:
    [[nodiscard]] std::size_t index_in_plan(const PlannedRun& run) const {
        const auto is_same = [&](const PlannedRun& other) { return other.record.is_same_run(run.record); };
        return static_cast<std::size_t>(std::ranges::find_if(plan_.runs, is_same) - plan_.runs.begin());
    }

    void do_runs(std::size_t at_once, FunctionRef<std::optional<Errand>()> next) {
        RunJob job{plan_, 0, backend_, options_.checkpoint_seconds, stop_, options_.workers_on};
        if (options_.runs_on != nullptr) {
            spread_runs(*options_.runs_on, job, next);
            return;
        }
        if (at_once > 1 && options_.workers_on == nullptr) {
            if (std::vector<std::unique_ptr<Backend>> parts = backend_.divide(at_once); parts.size() > 1) {
                run_side_by_side(std::move(parts), job, next);
                return;
            }
        }
        while (const std::optional<Errand> errand = next()) {
            job.index = errand->index;
            do_run(job, errand->keeper);
        }
    }

    /// A name that the file still uses, or a run reached through --set, is left alone.
    void follow_renamed_variants(std::vector<RunRecord>& records) {
        for (std::size_t index = 0; index < records.size() && !plan_.overridden; ++index) {
            RunRecord& stored = records[index];
            if (std::ranges::count(plan_.variants, stored.variant) == 0) {
                const std::string& name = runs_[index].record.variant;
                listener_.on_event(
                    one_line(fmt::format(R"(Run {} was "{}" and is now "{}".)", stored.id, stored.variant, name)));
                stored.variant = name;
                store_.rename(stored);
            }
        }
    }

    void take_up_reruns(std::vector<RunRecord>& records) {
        std::size_t reruns = 0;
        for (RunRecord& run : records) {
            if (store_.awaits_rerun(run.id)) {
                run.status = Status::queued;
                ++reruns;
            }
        }
        if (reruns != 0) {
            listener_.on_event(fmt::format("Redoing {}{}. An old result stays until its new one is complete.",
                                           counted(reruns, "stored run"),
                                           options_.rerun ? "" : ", as an earlier --rerun asked"));
        }
    }

    void report_stored(const std::vector<RunRecord>& records) {
        if (pace_.runs < records.size()) {
            listener_.on_event(fmt::format("Skipping {} of {}, already in the store.", records.size() - pace_.runs,
                                           counted(records.size(), "run")));
        }
        std::set<std::string> versions;
        std::size_t foreign = 0;
        for (const RunRecord& run : records) {
            if (run.status != Status::queued && run.version != program_version()) {
                versions.insert(run.version);
                ++foreign;
            }
        }
        const auto elsewhere = static_cast<std::size_t>(std::ranges::count_if(
            records, [&](const RunRecord& run) { return run.is_complete() && run.backend != backend_.name(); }));
        if (elsewhere != 0) {
            listener_.on_warning(fmt::format("{} came from another backend than {}. --rerun redoes them.",
                                             counted(elsewhere, "stored run"), backend_.name()));
        }
        const auto untimed = static_cast<std::size_t>(std::ranges::count_if(records, [&](const RunRecord& run) {
            return options_.workers_on != nullptr && run.status != Status::queued &&
                   !store_.last_metrics(run.id).empty() && !store_.last_metrics(run.id).contains("measured_seconds");
        }));
        if (untimed != 0) {
            listener_.on_warning(
                fmt::format("{} began in a simulation, and so will have no measured time. --rerun redoes them.",
                            counted(untimed, "stored run")));
        }
        if (foreign != 0) {
            listener_.on_warning(fmt::format("{} came from another build ({}; this is {}). --rerun redoes them.",
                                             counted(foreign, "stored run"),
                                             join({versions.begin(), versions.end()}, "; "), program_version()));
        }
    }

    Plan& plan_;
    const std::vector<PlannedRun>& runs_;
    Store& store_;
    Backend& backend_;
    const RunOptions& options_;
    RunListener& listener_;
    const StopFlag& stop_;
    Pace pace_;
};

}  // namespace

RunOutcome run_plan(Plan& plan, Store& store, Backend& backend, const RunOptions& options, RunListener& listener,
                    const StopFlag& stop) {
    std::ranges::for_each(plan.notes, [&](const std::string& note) { listener.on_warning("note: " + note); });
    const Waiting waiting = store.wait_with(patience_of_runs(store, listener, stop));
    if (options.rerun) {  // All at once, so that a stop before a run's turn does not skip it.
        store.requeue(records_of(plan.runs));
    }
    const auto run = [&](const std::vector<PlannedRun>& runs) {
        RunOutcome outcome = Runner(plan, runs, store, backend, options, listener, stop).run_all();
        std::erase_if(outcome.runs, [&](RunId id) { return !store.has(id); });
        return outcome;
    };
    return plan.tuning ? run_and_select(plan, store, listener, run) : run(plan.runs);
}

}  // namespace gradwire
