#pragma once

#include "core/methods/inspection.h"
#include "core/models/tasks/task.h"
#include "core/round/network/network_model.h"
#include "core/round/ranks/courier.h"

namespace gradwire {

/// How workers and server take turns: one kind per training.mode.
class Rounds {
public:
    virtual ~Rounds() = default;

    /// [1, all weights]
    [[nodiscard]] virtual Batch weights() const = 0;
    /// What the user should know before a run, such as settings that have no effect on one of this size.
    [[nodiscard]] virtual const std::vector<std::string>& notes() const = 0;

    /// Rounds count from 1. metrics() may follow a `measured` one. Phases that are timed are added to `timed`.
    virtual void train(std::size_t round, bool measured, PhaseSeconds& timed) = 0;
    /// Fills Task::mean_statistics(), after that round.
    virtual void gather_statistics(std::size_t round) = 0;
    /// All but the task's own.
    virtual Metrics metrics(std::size_t round, const PhaseSeconds& timed) = 0;
    /// After a measured round. The inspection has its number and the tensors.
    virtual void inspect(Inspection& inspection) = 0;
};

struct RoundsContext {
    const Settings& settings;
    const Task& task;
    const TaskFacts& facts;
    std::size_t rounds;
    std::uint64_t seed;
    RunMemory& memory;
    Courier& courier = Courier::none();
};

std::unique_ptr<Rounds> make_data_parallel_rounds(const RoundsContext& context);
std::unique_ptr<Rounds> make_federated_rounds(const RoundsContext& context);

}  // namespace gradwire
