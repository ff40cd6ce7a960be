#include "core/round/exchange/machine_rows.h"

#include <algorithm>

namespace gradwire {
namespace {

/// Every turn ends with threads waiting for the last, so each gets several machines.
constexpr std::size_t rows_per_slot = 4;

}  // namespace

MachineRows::MachineRows(std::size_t machines, std::size_t length, bool holds_all, RunMemory& memory,
                         const Courier& courier)
    : backend_(memory.backend()), courier_(courier), machines_(machines) {
    const std::size_t in_turns = 1 + (rows_per_slot * backend_.slot_count(machines));
    const bool takes_turns = !holds_all && in_turns + 1 < machines;
    rows_ = memory.scratch(takes_turns ? in_turns : machines, length);
    if (takes_turns) {
        sum_ = memory.scratch(1, length);
    }
}

void MachineRows::for_each(bool keep, FunctionRef<void(Group, Batch)> work) const {
    if (keep && sum_) {
        sum_in_turns(work);
        return;
    }
    courier_.for_each_own(backend_, machines_,
                          [&](Group group) { work(group, keep ? group.own(rows_) : group.borrow(rows_)); });
}

/// The rows are added in the machines' order, which gives the bits of one sum over all.
void MachineRows::sum_in_turns(FunctionRef<void(Group, Batch)> work) const {
    backend_.vectors().fill(sum_, 0);
    for (std::size_t done = 0; done < machines_;) {
        const std::size_t spared = done == 0 ? 0 : 1;
        const Batch turn = rows_.rows(spared, std::min(rows_.count - 1, machines_ - done));
        backend_.for_each_group(
            turn.count, [&](Group group) { work({done + group.first, group.count, group.slot}, group.own(turn)); });
        for (std::size_t row = 0; row < turn.count; ++row) {
            backend_.vectors().add_rows(turn.row(row), Target::add(sum_, 1));
        }
        done += turn.count;
    }
}

void MachineRows::average(Group machines, Batch into) const {
    if (sum_) {
        backend_.vectors().add_rows(sum_, Target::mean(into, machines_));
    } else {
        part_of_mean(backend_.vectors(), rows_, machines, into);
    }
}

void part_of_mean(VectorOps& vectors, ConstBatch rows, Group machines, Batch into) {
    if (machines.count == 0) {
        vectors.fill(into, 0);
    } else {
        vectors.add_rows(machines.own(rows), Target::mean(into, rows.count));
    }
}

}  // namespace gradwire
