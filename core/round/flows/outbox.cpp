#include "core/round/flows/outbox.h"

namespace gradwire {
namespace {

/// Every turn ends with threads waiting for the last, so each gets several machines.
constexpr std::size_t rows_per_slot = 4;

}  // namespace

Outbox::Outbox(const RoundContext& run, const Settings& settings, const Link& link, const std::vector<Tensor>& tensors,
               bool holds_all)
    : run_(run), link_(link) {
    const std::size_t length = total_length(tensors);
    const std::size_t seats = run.roster.seats();
    const std::size_t in_turns = 1 + (rows_per_slot * run.backend.slot_count(seats));
    const bool takes_turns = !holds_all && in_turns + 1 < seats;
    rows_ = run.memory.scratch(takes_turns ? in_turns : seats, length);
    if (takes_turns) {
        sum_ = run.memory.scratch(1, length);
    }
    if (const std::size_t workers = run.roster.seated_workers(); workers > seats) {
        inside_ = make_channels(with_plain_codec({}, settings.text("network.intra_compressor")), tensors, run.memory,
                                workers);
        worker_rows_ = run.memory.scratch(run.workload.is_given() ? workers : run.backend.slot_count(workers), length);
    }
}

Batch Outbox::of_workers(Group workers) const {
    if (inside_.empty()) {
        return of_machines(workers);
    }
    return run_.workload.is_given() ? workers.own(worker_rows_) : workers.borrow(worker_rows_);
}

Batch Outbox::of_machines(Group machines) const {
    if (keeps_ && sum_ && machines.first != 0) {
        machines.first = 1 + ((machines.first - 1) % (rows_.count - 1));
    }
    return keeps_ ? machines.own(rows_) : machines.borrow(rows_);
}

void Outbox::for_each(const Turn& turn, FunctionRef<void(Group)> work) const {
    keeps_&& sum_ ? sum_in_turns(work) : run_.courier.for_each_own(run_.backend, turn.members, 1, work);
}

/// The rows are added in the machines' order, which gives the bits of one sum over all.
void Outbox::sum_in_turns(FunctionRef<void(Group)> work) const {
    run_.backend.vectors().fill(sum_, 0);
    for (std::size_t done = 0; done < run_.roster.seats();) {
        const std::size_t count = std::min(rows_.count - (done == 0 ? 0 : 1), run_.roster.seats() - done);
        run_.backend.for_each_group(count, [&](Group group) { work({done + group.first, group.count, group.slot}); });
        for (const std::size_t end = done + count; done < end; ++done) {
            run_.backend.vectors().add_rows(of_machines({done}), Target::add(sum_, 1));
        }
    }
}

void Outbox::hand_in(Group workers) const {
    for (const Channel& channel : inside_) {
        channel.codec->encode(link_.step(channel, workers), channel.part(of_workers(workers)),
                              workers.own(channel.packets));
    }
}

void Outbox::gather(const Turn& turn, const Reducer& reducer, Group machines) const {
    const Roster& roster = run_.roster;
    for (std::size_t row = 0; row < machines.count && !inside_.empty(); ++row) {
        const Group workers{(machines.first + row) * roster.per_machine(), roster.per_machine()};
        const auto begin = turn.workers.begin() + static_cast<std::ptrdiff_t>(workers.first);
        const bool are_alike = std::all_of(
            begin, begin + static_cast<std::ptrdiff_t>(workers.count),
            [&](std::uint32_t worker) { return !roster.is_idle(worker) && reducer.weight(roster.share(worker)) == 1; });
        std::vector<Reporter> active;
        for (std::size_t place = workers.first; place < workers.first + workers.count && !are_alike; ++place) {
            if (const std::uint32_t worker = turn.workers[place]; !roster.is_idle(worker)) {
                active.push_back({place, worker, reducer.weight(roster.share(worker))});
            }
        }
        for (const Channel& channel : inside_) {
            const Batch mean = channel.part(of_machines(machines).row(row));
            const Step step = link_.step(channel, machines);
            are_alike ? channel.codec->decode(step, workers.own(channel.packets), Target::mean(mean, workers.count))
                      : channel.codec->decode_mean(step, channel.packets, active, mean);
        }
    }
}

void Outbox::add_up(Group machines, float factor, Batch into) const {
    VectorOps& vectors = run_.backend.vectors();
    machines.count == 0 ? vectors.fill(into, 0)
                        : vectors.add_rows(sum_ ? sum_ : machines.own(rows_), Target::sum(into, factor));
}

}  // namespace gradwire
