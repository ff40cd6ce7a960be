#pragma once

#include "core/round/ranks/courier.h"

namespace gradwire {

/// Room for what the machines want to send. Unless every row is needed at once, the machines take turns at a few
/// rows, and all that outlasts a kept round is their sum and the first machine's row.
class MachineRows {
public:
    MachineRows(std::size_t machines, std::size_t length, bool holds_all, RunMemory& memory, const Courier& courier);

    /// Calls `work` for groups that cover this rank's machines, each with its rows. Without `keep` they are borrowed,
    /// and so stay in cache from one machine to the next.
    void for_each(bool keep, FunctionRef<void(Group, Batch)> work) const;

    /// [machines, length] if it holds all.
    [[nodiscard]] Batch all() const { return rows_; }
    /// These two follow a kept round. `into` gets these machines' part of the mean of all.
    [[nodiscard]] Batch first() const { return rows_.row(0); }
    void average(Group machines, Batch into) const;

private:
    void sum_in_turns(FunctionRef<void(Group, Batch)> work) const;

    Backend& backend_;
    const Courier& courier_;
    std::size_t machines_;
    Batch rows_;
    Batch sum_;  // Empty if it holds all.
};

/// into = the part that `machines` have in the mean of all `rows`.
void part_of_mean(VectorOps& vectors, ConstBatch rows, Group machines, Batch into);

}  // namespace gradwire
