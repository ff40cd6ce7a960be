#pragma once

#include "core/models/metrics.h"
#include "core/round/position.h"
#include "core/round/training.h"
#include "core/runs/running/plan.h"

namespace gradwire {

/// How a run came to a halt.
struct RunEnd {
    Status status = Status::failed;
    std::string failure;
    Position position;
    std::vector<ArraySource> weights;
    std::vector<ClientReport> clients;
    std::vector<ShardReport> shards;
    std::string description;  ///< As JSON.
};

/// What one run needs of the store and has to tell the user. The two may be with another process.
class RunKeeper {
public:
    virtual ~RunKeeper() = default;

    /// In place of all the others: the run could not be built.
    virtual void give_up(const std::string& reason) = 0;
    /// False if the run is not this process's to do.
    virtual bool claim(const std::string& backend, const std::string& device) = 0;
    virtual Position restore(const RunMemory& memory) = 0;
    virtual void add_metrics(std::size_t round, const Metrics& metrics) = 0;
    virtual void save_checkpoint(const Position& position, const RunMemory& memory) = 0;
    /// Whether a run that has finished is to save a last checkpoint, from which a longer run can go on.
    virtual bool wants_last_state(std::size_t bytes, double wall_seconds) = 0;
    virtual void report_progress(std::size_t round, bool evaluates_next) = 0;
    /// Gives up the claim.
    virtual void end(const RunEnd& end) = 0;
};

struct RunJob {
    Plan& plan;
    std::size_t index;  ///< In the plan's runs.
    Backend& backend;
    double checkpoint_seconds;
    const StopFlag& stop;
    Ranks* workers = nullptr;  ///< If given, this process leads, and the workers are dealt over these.
};

struct Errand {
    std::size_t index;  ///< In the plan's runs.
    RunKeeper& keeper;
};

/// Trains one run from its checkpoint to its end, or until it is stopped.
void do_run(const RunJob& job, RunKeeper& keeper);

}  // namespace gradwire
