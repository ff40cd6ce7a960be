#include "core/running/resumption.h"

#include <fmt/core.h>

#include "core/results/selection.h"

namespace gradwire {

Resumption plan_resumption(const std::vector<RunRecord>& runs, const Path& store, Backend& backend) {
    Resumption resumption;
    Plan& all = resumption.plan;
    all.overridden = true;  // No file speaks here, so no variant is renamed.
    const std::map<RunId, std::string> labels = run_labels(runs);
    for (const RunRecord& run : runs) {
        try {
            const Experiment experiment =
                parse_experiment(single_run_toml(run.experiment, run.variant, run.seed, run.settings), store);
            Plan one = make_plan(experiment, backend, Aim::run, std::exchange(all.inputs, {}));
            all.inputs = std::move(one.inputs);
            if (!one.runs.front().record.is_same_run(run)) {
                throw InputError("Its data or initial weights have changed since it began.");
            }
            all.runs.emplace_back(std::move(one.runs.front())).label = labels.at(run.id);
        } catch (const InputError& error) {
            resumption.refusals.push_back(fmt::format("Run {} cannot go on. {}", run.id, error.what()));
        }
    }
    return resumption;
}

}  // namespace gradwire
