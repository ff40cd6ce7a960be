#include "core/running/plan.h"

#include <fmt/core.h>

#include "core/support/hash.h"
#include "core/support/text.h"
#include "core/training/trainer.h"

namespace gradwire {
namespace {

PlannedRun plan_setup(const Setup& setup, Inputs& inputs, Backend& backend) {
    RunMemory memory(backend, RunMemory::Mode::count_only);
    const Trainer trainer(setup.settings, 0, inputs, memory);
    require_memory(memory.bytes(), backend, setup.settings.place_of("training.workers"));
    // A file counts by its content, not by its name.
    Settings::Map changed = setup.changed;
    changed.erase("model.initial_weights");
    const std::string identity = fingerprint(Settings(changed, {}).nested().toml() + trainer.input_fingerprint());
    return {{.variant = setup.variant,
             .identity = identity,
             .settings = setup.settings,
             .rounds = trainer.rounds(),
             .backend = backend.name()},
            setup.label,
            trainer.parameters(),
            memory.bytes()};
}

}  // namespace

void require_memory(std::size_t bytes, const Backend& backend, const Place& place) {
    if (bytes > backend.memory_bytes()) {
        throw InputError(place,
                         fmt::format("this needs {} of memory, but there is only {}. Use fewer workers, a smaller "
                                     "batch or a smaller model.",
                                     bytes_text(static_cast<double>(bytes)),
                                     bytes_text(static_cast<double>(backend.memory_bytes()))));
    }
}

Plan make_plan(const Experiment& experiment, Backend& backend) {
    Plan plan;
    std::vector<PlannedRun> setups;
    for (const Setup& setup : experiment.setups) {
        try {
            setups.push_back(plan_setup(setup, plan.inputs, backend));
        } catch (const InputError& error) {
            throw in_variant(error, setup.variant);
        }
    }
    for (const std::uint64_t seed : experiment.seeds) {
        for (PlannedRun run : setups) {
            run.record.experiment = experiment.name;
            run.record.seed = seed;
            plan.runs.push_back(std::move(run));
        }
    }
    return plan;
}

}  // namespace gradwire
