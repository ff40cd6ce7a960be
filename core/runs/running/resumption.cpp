#include "core/runs/running/runner.h"

#include <fmt/core.h>

#include "core/round/training/trainer.h"
#include "core/runs/choice/selection.h"

namespace gradwire {

namespace {

Plan plan_again(const RunRecord& run, const Path& store, Backend& backend, Aim aim, Inputs inputs) {
    if (std::ranges::any_of(run.settings.values(),
                            [](const auto& entry) { return entry.first.ends_with(".digest"); })) {
        throw InputError("It needs code that was written in Python. Repeat the call that began it.");
    }
    Plan plan = make_plan(parse_experiment(single_run_toml(run.experiment, run.variant, run.seed, run.settings), store),
                          backend, aim, std::move(inputs));
    if (!plan.runs.front().record.is_same_run(run)) {
        throw InputError(
            fmt::format("The data or initial weights of run {} have changed since it began{}. Its experiment's file "
                        "trains it anew.",
                        run.id, run.inputs ? "" : ", or an older release misread them (see the changelog)"));
    }
    return plan;
}

}  // namespace

Resumption plan_resumption(const std::vector<RunRecord>& runs, const Path& store, Backend& backend) {
    Resumption resumption;
    Plan& all = resumption.plan;
    all.overridden = true;  // No file speaks here, so no variant is renamed.
    const std::map<RunId, std::string> labels = run_labels(runs);
    for (const RunRecord& run : runs) {
        try {
            Plan one = plan_again(run, store, backend, Aim::run, std::exchange(all.inputs, {}));
            all.inputs = std::move(one.inputs);
            all.runs.emplace_back(std::move(one.runs.front())).label = labels.at(run.id);
        } catch (const InputError& error) {
            resumption.refusals.push_back(fmt::format("Run {} cannot go on. {}", run.id, error.what()));
        }
    }
    return resumption;
}

std::string description_of(const Store& store, const RunRecord& run) {
    if (std::string stored = store.description(run.id); !stored.empty() || run.inputs) {
        return stored;
    }
    const auto backend = make_reference_backend();
    Plan plan = plan_again(run, store.path(), *backend, Aim::identify, {});
    RunMemory memory(*backend, RunMemory::Mode::count_only);
    const Value description = Trainer(plan.runs.front().record.settings, run.seed, plan.inputs, memory).description();
    return description.empty() ? "" : to_json(description, false);
}

}  // namespace gradwire
