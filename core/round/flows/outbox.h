#pragma once

#include "core/methods/reducers/reducer.h"
#include "core/round/context.h"

namespace gradwire {

/// Room for what the machines want to send. The workers of one machine hand in packets, and it sends their mean.
///
/// Unless every row is needed at once, the machines take turns at a few rows, and all that outlasts a kept round is
/// their sum and the first machine's row.
class Outbox {
public:
    Outbox(const RoundContext& run, const Settings& settings, const Link& link, const std::vector<Tensor>& tensors,
           bool holds_all);

    /// Rows that are not kept are borrowed, and so stay in cache from one machine to the next.
    void open(bool keeps) { keeps_ = keeps; }
    /// Calls `work` for groups that cover this rank's members.
    void for_each(const Turn& turn, FunctionRef<void(Group)> work) const;
    [[nodiscard]] Batch of_workers(Group workers) const;
    [[nodiscard]] Batch of_machines(Group machines) const;

    /// These two do nothing if each machine has one worker.
    void hand_in(Group workers) const;
    void gather(const Turn& turn, const Reducer& reducer, Group machines) const;
    [[nodiscard]] const std::vector<Channel>& inside() const { return inside_; }

    /// [seats, length] if it holds all. The first row always follows a kept round.
    [[nodiscard]] Batch all() const { return rows_; }
    /// After a kept round: into = factor·the sum of these machines' rows.
    void add_up(Group machines, float factor, Batch into) const;

private:
    void sum_in_turns(FunctionRef<void(Group)> work) const;

    const RoundContext& run_;
    const Link& link_;
    bool keeps_ = true;
    Batch rows_;
    Batch sum_;  // Empty if it holds all.
    std::vector<Channel> inside_;
    Batch worker_rows_;  // With channels inside: one for each worker if gradients are given, else for each slot.
};

}  // namespace gradwire
