#include "core/round/flows/outbox.h"

namespace gradwire {

Outbox::Outbox(const RoundContext& run, const Settings& settings, const Link& link, const std::vector<Tensor>& tensors,
               bool holds_all)
    : run_(run), link_(link), waves_(holds_all ? Waves() : run.waves) {
    const std::size_t length = total_length(tensors);
    const std::size_t seats = run.roster.seats();
    rows_ = run.memory.scratch(waves_.rows(seats), length);
    if (waves_ && link.is_lossy()) {
        sum_ = run.memory.scratch(1, length);
    }
    if (const std::size_t workers = run.roster.seated_workers(); workers > seats) {
        inside_ = make_channels(with_plain_codec({}, settings.text("network.intra_compressor")), tensors, run.memory,
                                workers);
        worker_rows_ = run.memory.scratch(run.workload.is_given() ? workers : run.memory.slot_count(workers), length);
        if (run.backend.is_gpu() && std::ranges::any_of(inside_, &Channel::compressed)) {
            decoded_ = run.memory.scratch(workers, length);
        }
    }
}

Batch Outbox::of_workers(Group workers) const {
    if (inside_.empty()) {
        return of_machines(workers);
    }
    return run_.workload.is_given() ? workers.own(worker_rows_) : workers.borrow(worker_rows_);
}

Batch Outbox::of_machines(Group machines) const {
    return keeps_ ? waves_.rows_of(machines).own(rows_) : machines.borrow(rows_);
}

/// The rows are added in the machines' order, which gives the bits of one sum over all.
void Outbox::add_up(Group wave) const {
    if (!keeps_ || !sum_) {
        return;
    }
    if (wave.first == 0) {
        run_.backend.vectors().fill(sum_, 0);
    }
    for (std::size_t place = wave.first; wave.holds(place); ++place) {
        run_.backend.vectors().add_rows(of_machines({place}), Target::add(sum_, link_.weight(place)));
    }
}

void Outbox::hand_in(Group workers) const {
    for (const Channel& channel : inside_) {
        channel.codec->encode(link_.step(channel, workers), channel.part(of_workers(workers)),
                              workers.own(channel.packets));
    }
}

void Outbox::gather(const Turn& turn, const Reducer& reducer, Group machines) const {
    if (inside_.empty()) {
        return;
    }
    const Roster& roster = run_.roster;
    const Group workers{machines.first * roster.per_machine(), machines.count * roster.per_machine()};
    const auto counts_once = [&](std::uint32_t worker) {
        return !roster.is_idle(worker) && reducer.weight(roster.share(worker)) == 1;
    };
    if (machines.count == 1 &&
        std::ranges::all_of(std::span(turn.workers).subspan(workers.first, workers.count), counts_once)) {
        for (const Channel& channel : inside_) {
            channel.codec->decode(link_.step(channel, machines), workers.own(channel.packets),
                                  Target::mean(channel.part(of_machines(machines)), workers.count));
        }
        return;
    }
    std::vector<RowMove> moves;
    std::vector<double> totals(machines.count);
    for (std::size_t place = workers.first; workers.holds(place); ++place) {
        if (const std::uint32_t worker = turn.workers[place]; !roster.is_idle(worker)) {
            moves.emplace_back(place, (place - workers.first) / roster.per_machine(),
                               reducer.weight(roster.share(worker)));
            totals[moves.back().to] += moves.back().weight;
        }
    }
    const std::vector<RowMove> shares = transformed(indices_below(machines.count), [&](std::size_t row) {
        return RowMove(row, row, static_cast<float>(1 / totals[row]));
    });
    for (const Channel& channel : inside_) {
        const Batch means = channel.part(of_machines(machines));
        Step step = link_.step(channel, machines);
        step.room = channel.part(decoded_);
        run_.backend.vectors().fill(means, 0);
        channel.codec->add_moved(step, channel.packets, moves, means);
        run_.backend.vectors().move_rows(means, shares, means, false);
    }
}

void Outbox::sum_into(Group machines, float factor, Batch into) const {
    VectorOps& vectors = run_.backend.vectors();
    machines.count == 0 ? vectors.fill(into, 0)
                        : vectors.add_rows(sum_ ? sum_ : machines.own(rows_), Target::sum(into, factor));
}

}  // namespace gradwire
