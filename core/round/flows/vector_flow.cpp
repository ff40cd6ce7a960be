#include "core/round/flows/vector_flow.h"

namespace gradwire {

VectorFlow::VectorFlow(const RoundContext& context, const Setup& setup, Link::Setup link, Needs needs, bool is_metered)
    : run_(context),
      has_server_(setup.settings.has("network.servers")),
      shared_(setup.shared),
      aggregate_(run_.memory.scratch(1, total_length(setup.tensors))),
      reducer_(RegisteredPart<Reducer>::make(
          setup.parts, {setup.settings, run_.memory, run_.roster.seats(), aggregate_.length, run_.roster.machines(),
                        run_.workload.rounds})),
      decay_(final_decay(setup.settings)),
      attackers_(run_, setup.parts),
      link_(completed(std::move(link), needs), run_.roster.seats(), run_.memory),
      outbox_(run_, setup.settings, link_, setup.tensors,
              needs == Needs::all_rows || rows_wait() || attackers_.exist()),
      tensors_(setup.tensors) {
    if (is_metered) {
        leakage_.emplace(aggregate_.length, run_.memory);
    }
    const auto part = std::ranges::find(setup.parts, Role::optimizer, &Part::role);
    if (shared_.length != 0 && part != setup.parts.end()) {
        const auto state = [&](const std::string& name) { return run_.memory.state(name, 1, shared_.length); };
        optimizer_ = RegisteredPart<Optimizer>::make(setup.parts, {setup.settings, state, tensors_, &run_.memory});
        if ((*part)->family == &optimizers) {
            guard_ = {setup.settings, tensors_, run_.memory, 1};
            late_decay_ = decays_after_clipping(setup.settings) ? coupled_decay(setup.settings) : 0;
            clipped_ = guard_.clips() ? run_.memory.scratch(1, shared_.length) : Batch{};
        }
    }
}

Link::Setup VectorFlow::completed(Link::Setup link, Needs needs) const {
    link.keeps_apart = link.keeps_apart || !reducer_->takes_first_exchanges() ||
                       (link.holding == Holding::by_sender && !reducer_->factor());
    if (needs == Needs::sums && reducer_->takes() != Reducer::Takes::all_packets && !attackers_.exist()) {
        link.waves = run_.waves;
        link.sums_waves = reducer_->takes() == Reducer::Takes::sums;
    }
    return link;
}

void VectorFlow::send(const Turn& turn, Group machines) const {
    outbox_.gather(turn, *reducer_, machines);
    attackers_.for_each_run(turn, machines, true, [&](Group honest) { link_.send(honest, input_of(honest)); });
}

void VectorFlow::add_up(Group wave) const {
    outbox_.add_up(wave);
    if (link_.needs_waves()) {
        link_.add_up(wave);
        reducer_->take_wave(link_, wave);
    }
}

void VectorFlow::carry(const Turn& turn) {
    if (attackers_.exist()) {
        attackers_.forge(turn, outbox_.all());
        for_each_member(turn, [&](Group machines) {
            attackers_.for_each_run(turn, machines, false,
                                    [&](Group forging) { link_.send(forging, input_of(forging, true)); });
        });
    }
    if (run_.courier.is_real() && has_server_) {
        run_.courier.send_up(link_.sent_packets(), turn.members);
    }
}

void VectorFlow::join_proposals(std::span<const Reporter> reporters) const {
    if (run_.courier.leads()) {
        link_.join_proposals(reporters, [&](const auto&... packets) { average(reporters, packets...); });
    }
    if (run_.courier.is_real()) {
        run_.courier.send_down(link_.first_exchange(&Channel::joined));
    }
}

void VectorFlow::agree(const Turn& turn, std::span<const Reporter> reporters) const {
    if (!link_.proposes()) {
        return;
    }
    run_.clock.time(&PhaseSeconds::decode, 0, 1, [&] {
        join_proposals(reporters);
        link_.agree();
    });
    for_each_member(turn, [&](Group machines) {
        run_.clock.time(&PhaseSeconds::encode, machines.slot, run_.roster.machines(),
                        [&] { link_.conclude(machines, input_of(machines)); });
    });
    if (run_.courier.is_real() && has_server_) {
        run_.courier.send_up(link_.first_exchange(&Channel::packets), turn.members);
    }
}

OptimizerStep VectorFlow::step_on(const Turn& turn, Batch weights) const {
    return optimizer_->step_for({aggregate_, weights, turn.rate, decay_}, turn.update);
}

void VectorFlow::take_step(const Turn& turn, Batch weights) const {
    VectorOps& vectors = run_.backend.vectors();
    const ConstBatch direction = link_.senders().steer(link_.step(link_.first_channel()), aggregate_);
    guard_.clip(vectors, {}, direction, clipped_);
    if (guard_.couple(vectors, late_decay_, weights, clipped_) > 0) {
        vectors.combine(1, clipped_, late_decay_, weights, clipped_);
    }
    const float decay = guard_.shrink(vectors, *optimizer_, decay_, turn.rate, weights);
    optimizer_->step(vectors, {guard_.clips() ? ConstBatch(clipped_) : direction, weights, turn.rate, decay},
                     {turn.update});
}

std::vector<RowMove> VectorFlow::to_own_clients(std::span<const Reporter> reporters, float weight) const {
    std::vector<RowMove> moves;
    for (const Reporter& reporter : reporters) {
        if (run_.courier.owns(reporter.client)) {
            moves.emplace_back(reporter.place, reporter.client, weight);
        }
    }
    return moves;
}

void VectorFlow::add_decoded(std::span<const RowMove> moves, Batch into) const {
    for (const Channel& channel : link_.channels()) {
        channel.codec->add_sent(link_.step(channel), channel.packets, channel.part(outbox_.all()), moves,
                                channel.part(into));
    }
}

void VectorFlow::report(Metrics& metrics) const {
    if (leakage_) {
        recovery().report(metrics);
    }
    report_all_but_errors(metrics);
}

void VectorFlow::report_all_but_errors(Metrics& metrics) const {
    if (leakage_) {
        leakage_->report(metrics);
    }
    std::ranges::for_each(link_.channels(false), [&](const Channel& channel) { channel.codec->report(metrics); });
    link_.report_overflows(metrics);
    reducer_->report(metrics);
}

void VectorFlow::inspect(Inspection& inspection) const {
    if (leakage_ && watched_) {
        leakage_->inspect(link_, outbox_.all().row(*watched_), *watched_, inspection);
    }
}

}  // namespace gradwire
