#include "core/runs/choice/trials.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/runs/choice/selection.h"
#include "core/runs/experiment/tuning.h"

namespace gradwire {
namespace {

bool is_tagged(const RunRecord& run) { return std::ranges::count(run.annotation.tags, winner_tag) != 0; }

/// Equal for the runs of a variant that differ only in how their optimizer steps.
std::string family_of(const RunRecord& run) {
    std::string text = Value{run.experiment}.toml() + Value{run.variant}.toml();
    for (const auto& [key, value] : run.settings.values()) {
        text += Tuning{}.tunes(key) || key == "optimizer.momentum_at" ? "" : key + '=' + value.toml() + '\n';
    }
    return text;
}

/// A later selection took the tag away, but only winners went on to further seeds.
void infer_contest(const std::vector<RunRecord*>& family) {
    std::vector<RunRecord> runs;
    std::map<std::string, std::size_t> seeds;
    for (const RunRecord* run : family) {
        runs.push_back(*run);
        ++seeds[run->identity];
    }
    const std::size_t fewest =
        std::ranges::min_element(seeds, {}, [](const auto& entry) { return entry.second; })->second;
    std::set<std::string> winners;
    for (const RunRecord& run : runs) {
        if (is_tagged(run) || seeds.at(run.identity) > fewest) {
            winners.insert(run.identity);
        }
    }
    const std::vector<std::string> tuned = differing_settings(runs);
    for (RunRecord* run : family) {
        run->candidacies = {
            {fmt::format("{}{}", inferred_selection, runs.front().id), tuned, winners.contains(run->identity)}};
    }
}

std::set<std::string> selections_in(const std::vector<RunRecord>& runs,
                                    FunctionRef<bool(const RunRecord&, bool)> counts) {
    std::set<std::string> names;
    for (const RunRecord& run : runs) {
        for (const Candidacy& candidacy : run.candidacies) {
            if (counts(run, candidacy.won)) {
                names.insert(candidacy.selection);
            }
        }
    }
    return names;
}

std::set<std::string> selections_won(const std::vector<RunRecord>& runs) {
    return selections_in(runs, [](const RunRecord&, bool won) { return won; });
}

bool has_lost(const RunRecord& run, const std::set<std::string>& decided) {
    return !has_won(run) && std::ranges::any_of(run.candidacies, [&](const Candidacy& candidacy) {
        return decided.contains(candidacy.selection);
    });
}

}  // namespace

std::vector<RunRecord> runs_with_contests(const Store& store) {
    std::vector<RunRecord> runs = store.runs();
    std::set<std::string> selecting;
    for (const RunRecord& run : runs) {
        if (run.candidacies.empty() && is_tagged(run)) {
            selecting.insert(run.experiment);
        }
    }
    std::map<std::string, std::vector<RunRecord*>> families;
    for (RunRecord& run : runs) {
        if ((!run.inputs || is_tagged(run)) && run.candidacies.empty() && selecting.contains(run.experiment)) {
            families[family_of(run)].push_back(&run);
        }
    }
    std::ranges::for_each(families, [](const auto& entry) { infer_contest(entry.second); });
    return runs;
}

bool has_won(const RunRecord& run) { return std::ranges::any_of(run.candidacies, &Candidacy::won); }

std::vector<RunRecord> beaten_by(const std::vector<RunRecord>& runs, std::vector<RunRecord> trials) {
    const std::set<std::string> decided = selections_won(runs);
    return filtered(std::move(trials), [&](const RunRecord& trial) { return has_lost(trial, decided); });
}

SiftedRuns SiftedRuns::of(std::vector<RunRecord> all) {
    const std::set<std::string> decided = selections_won(all);
    SiftedRuns sifted;
    for (RunRecord& run : all) {
        (has_lost(run, decided) ? sifted.beaten : sifted.runs).push_back(std::move(run));
    }
    return sifted;
}

std::vector<RunRecord> SiftedRuns::with_trials() const {
    std::vector<RunRecord> all;
    std::ranges::merge(runs, beaten, std::back_inserter(all), {}, &RunRecord::id, &RunRecord::id);
    return all;
}

std::string tuning_note(const std::vector<RunRecord>& runs) {
    const std::set<std::string> with_losers =
        selections_in(runs, [](const RunRecord& run, bool) { return !has_won(run); });
    std::set<std::string> keys;
    for (const RunRecord& run : runs) {
        for (const Candidacy& candidacy : run.candidacies) {
            if (candidacy.won && !with_losers.contains(candidacy.selection)) {
                keys.insert(candidacy.tuned.begin(), candidacy.tuned.end());
            }
        }
    }
    return keys.empty() ? ""
                        : one_line(fmt::format("Left out: the trials that lost when {} {} tuned on validation data.",
                                               alternatives({keys.begin(), keys.end()}, "and"),
                                               keys.size() == 1 ? "was" : "were"));
}

}  // namespace gradwire
