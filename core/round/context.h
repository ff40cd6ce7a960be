#pragma once

#include <functional>
#include "core/methods/codecs/codec.h"
#include "core/methods/link/waves.h"
#include "core/methods/optimizers/schedule.h"
#include "core/methods/part.h"
#include "core/models/embedding/model.h"
#include "core/round/meters/phase_clock.h"
#include "core/round/ranks/courier.h"
#include "core/round/rhythm.h"
#include "core/round/roster.h"

namespace gradwire {

/// Who takes part in one round. The senders are machines, each at a place in `members`.
struct Turn {
    std::size_t number = 0;     ///< From 1.
    bool measured = false;      ///< Metrics may follow it.
    float rate = 0;             ///< The schedule's.
    std::size_t update = 0;     ///< Which of the optimizer's steps this is, from 1.
    bool steps_anyway = false;  ///< Even if nobody reports.
    Group due{0, SIZE_MAX};     ///< The flows that carry something.
    std::vector<std::uint32_t> members;
    std::vector<std::uint32_t> dropouts;  ///< They download, and send nothing.
    std::vector<std::uint32_t> workers;   ///< Of the members, in their order.
    std::vector<Reporter> reporters;      ///< The members that are in time. Their weights are the reducer's to give.
};

/// What rounds train. Without a task or a model, gradients are recorded: they lie in Round::gradients() and in the
/// lookups before a round, unless `work` makes them.
struct Workload {
    TaskFacts facts;
    std::size_t rounds = 0;
    std::span<const Lookup> lookups;
    const Task* task = nullptr;
    EmbeddingModel* model = nullptr;
    std::function<void(const Turn&, Group workers, Batch gradients)> work;
    bool ends_at_aggregate = false;  ///< The caller has the optimizer.

    static Workload recorded(std::vector<Tensor> tensors, std::size_t workers, std::size_t rounds,
                             std::span<const Lookup> lookups = {}) {
        return {{.weights = std::move(tensors), .share_sizes = std::vector<std::size_t>(workers, 1)}, rounds, lookups};
    }
    /// All workers' gradients are there at once, so each needs a row of its own.
    [[nodiscard]] bool is_given() const { return task == nullptr && !work; }
};

inline Recipe recipe_for(const Settings& settings, const Workload& workload) {
    Recipe recipe = recipe_of(settings);
    std::erase_if(recipe,
                  [&](const Part* part) { return workload.ends_at_aggregate && part->role == Role::optimizer; });
    return recipe;
}

inline Batch take_weights(RunMemory& memory, const TaskFacts& facts) {
    if (!facts.is_convolutional) {
        memory.limit_slots_for(total_length(facts.weights));
    }
    return memory.state("weights", 1, total_length(facts.weights));
}

/// What all parts of a run's rounds share.
struct RoundContext {
    Settings settings;
    Workload workload;
    std::uint64_t seed;
    RunMemory& memory;
    Courier& courier;
    Backend& backend = memory.backend();
    Recipe recipe = recipe_for(settings, workload);
    Schedule schedule{settings, workload.rounds};
    Rhythm rhythm{settings, workload.rounds};
    Roster roster{settings, workload.facts.share_sizes, workload.facts.smallest_batch};
    /// [1, dense weights]; empty in embedding mode, where they lie with the tables.
    Batch weights = has_tables(settings) ? Batch{} : take_weights(memory, workload.facts);
    Waves waves{memory, roster.seats(), total_length(workload.facts.weights)};
    mutable PhaseClock clock{backend, memory.slot_count(roster.workers()),
                             settings.is("network.device", measured_device)};
    mutable std::vector<std::string> notes;  ///< What the user should know before a run.
};

inline std::size_t rounds_between_evaluations(const Settings& settings, std::size_t rounds) {
    return settings.count_or("training.evaluate_every", round_up(ceil_div(rounds, 20), Rhythm(settings, rounds).every));
}

/// The metrics after a round, as the parts add to them.
struct Tally {
    std::size_t round;
    PhaseSeconds timed;  ///< For `device = "measured"`.
    Load load;           ///< Beside that of the flows, like the traffic.
    Traffic traffic;
    Metrics metrics;
};

}  // namespace gradwire
