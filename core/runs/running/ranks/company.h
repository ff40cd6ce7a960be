#pragma once

#include <exception>

#include "core/runs/running/one_run.h"

/// The ranks of one `gradwire run --distribute`, from their common plan to the last order.
namespace gradwire {

/// All ranks call this with what went wrong while they made the plan, or else with their plans. It returns the first
/// rank's failure on the leader, or one if their plans differ; the others are then to await their orders all the same.
std::exception_ptr compare_plans(Ranks& ranks, const Plan& plan, const Backend* backend,
                                 const std::exception_ptr& failure);

/// What every rank but the leader does. Returns the exit status that it is sent home with.
int await_orders(Ranks& ranks, Plan& plan, Backend* backend, const StopFlag& stop);
void send_home(Ranks& ranks, int exit_status);

/// Gives each rank that is free the next run, until there is none. The leader's main thread keeps the store, and
/// another of its threads trains. `like` is the pattern for the jobs. No two calls of `next` or a keeper overlap.
void spread_runs(Ranks& ranks, const RunJob& like, FunctionRef<std::optional<Errand>()> next);

/// The ranks of a host share its cores, unless they were bound to fewer.
std::size_t threads_per_rank(const Ranks& ranks);

}  // namespace gradwire
