#include "core/round/flows/shared_flow.h"

namespace gradwire {

SharedFlow::SharedFlow(const RoundContext& context, const Setup& setup)
    : VectorFlow(
          context, setup,
          {.settings = setup.settings,
           .tensors = setup.tensors,
           .stages = setup.parts,
           .seed = setup.fragment == 0 ? context.seed
                                       : RandomStream{context.seed, Purpose::codec, position(setup.fragment)}.digest(),
           .name = "machine",
           .prefix = "",
           .holding = Holding::by_sender,
           .receiver = {context.roster.machines()},
           .overflow_rows = context.roster.workers() + 1,
           .epochs_per_round =
               context.workload.facts.epochs_per_round > 0 ? context.workload.facts.epochs_per_round : 1},
          needs_of(context), true),
      fragment_(setup.fragment),
      rescales_residual_(setup.settings.flag("compression.rescale_residual")),
      is_sum_(reducer_->factor()),
      factor_(reducer_->factor().value_or(1 / static_cast<float>(run_.roster.machines()))),
      routes_(make_routes(link_.channels(false))),
      whole_routes_(make_routes(link_.channels(true))),
      server_(setup.settings.flag("compression.two_way") ? setup.reply_stages : Recipe{},
              {setup.settings, "server", run_.memory, 1, aggregate_.length, Holding::alike}),
      meter_(run_, {link_, outbox_, aggregate_, server_.traits().residuals, factor_, is_sum_}),
      byte_counts_(run_.memory.state<std::uint64_t>("bytes", counters, 1, Holding::tally)),
      equal_weights_(run_.roster.machines(), 1) {
    watched_ = 0;
    input_.weights = shared_;
    if (link_.first_channel().traits.has_protocol) {
        run_.memory.keep_on_host("protocol_bytes", std::span<double>(protocol_bytes_));
    }
}

/// A measured decoding time is that of one pass over all packets.
VectorFlow::Needs SharedFlow::needs_of(const RoundContext& run) {
    if ((run.workload.is_given() && run.roster.per_machine() == 1) || run.courier.is_real()) {
        return Needs::all_rows;
    }
    return run.clock.is_enabled() ? Needs::all_packets : Needs::sums;
}

std::vector<SharedFlow::Route> SharedFlow::make_routes(const std::vector<Channel>& channels) const {
    const bool relays =
        has_server_ &&
        relays_packets(run_.recipe, static_cast<double>(run_.roster.machines() * sum_of(channels, &Channel::room)),
                       aggregate_.length);
    std::vector<Route> made;
    for (const Channel& channel : channels) {
        Route& route = made.emplace_back(Route{
            channel, relays ? Reply::relayed
                            : reply_for(channel.traits, !has_server_, run_.settings.flag("compression.two_way"))});
        if (auto codec = route.reply_kind == Reply::compressed
                             ? channel.codec->for_replies(run_.memory, run_.roster.machines())
                             : nullptr) {
            const CodecTraits traits = codec->traits();
            route.own_way_back =
                std::make_shared<Channel>(Channel{channel.tensor, channel.length, std::move(codec), traits, true});
        }
        if (const bool is_dense = route.reply_kind == Reply::dense; route.reply_kind != Reply::none && !relays) {
            route.reply = run_.memory.packets(1, is_dense ? 4 * channel.length : route.back().traits.capacity,
                                              channel.packets.tensor, channel.length);
            route.reply.rule = is_dense ? PayloadRule{.fills_its_room = true} : channel.packets.rule;
        }
    }
    return made;
}

void SharedFlow::open(const Turn& turn) {
    link_.prepare(turn.number, equal_weights_);
    const Schedule& schedule = run_.schedule;
    input_.carry = turn.number == 1 || !rescales_residual_
                       ? 1
                       : static_cast<float>(schedule.rate(turn.number - 1) / schedule.rate(turn.number));
    input_.schedule = static_cast<float>(schedule.rate(turn.number) / schedule.base_rate());
    input_.keep = turn.measured || attackers_.exist() || meter_.needs_wanted(turn.measured);
    outbox_.open(input_.keep || rows_wait() || run_.workload.is_given());
}

void SharedFlow::begin(const Turn& turn) {
    meter_.before_round(input_.carry);
    VectorFlow::begin(turn);
}

void SharedFlow::reduce(const Turn& turn) {
    agree(turn, turn.reporters);
    run_.courier.is_real() ? serve_over_ranks(turn)
                           : run_.clock.time(&PhaseSeconds::decode, 0, 1, [&] { serve_all(turn); });
    count_round();
}

/// A stage may change the mean after decoding, a measured decoding time must not include the step, and a real server
/// replies before it steps.
bool SharedFlow::fuses_step() const {
    return may_fuse_step() && is_sum_ && link_.senders().traits().is_fused && !run_.clock.is_enabled() &&
           !run_.courier.is_real() && std::ranges::all_of(routes(), [](const Route& route) {
               return route.channel.traits.steps_from && route.back().traits.steps_from;
           });
}

void SharedFlow::step(const Turn& turn) {
    if (optimizer_ && !fuses_step()) {
        take_step(turn, shared_);
    }
}

void SharedFlow::measure(const Turn& turn) {
    if (turn.measured) {
        run_.courier.collect(outbox_.all());
    }
    meter_.after_round(turn.measured);
    if (turn.measured && run_.courier.leads() && leakage_) {
        leakage_->measure(link_, outbox_.all().row(0), 0);
    }
}

void SharedFlow::rest(const Turn& turn) {
    if (turn.measured && run_.courier.leads()) {
        meter_.sum_up();
    }
}

void SharedFlow::average(std::span<const Reporter> /*reporters*/, const Packets& packets,
                         const CodecTraits::Linear& linear, const Packets& mean) const {
    run_.backend.codecs().copy_prefix(packets, linear.prefix_bytes, mean);
    run_.backend.vectors().add_rows(packets.floats(linear.prefix_bytes, linear.floats),
                                    Target::sum(mean.floats(linear.prefix_bytes, linear.floats), factor_));
}

/// A sum is taken route by route, in the pass that decodes it. Any other reducer comes first.
void SharedFlow::serve_all(const Turn& turn) const {
    if (!is_sum_) {
        reducer_->reduce(link_, turn.reporters, aggregate_);
    }
    const std::optional<OptimizerStep> fused = fuses_step() ? std::optional(step_on(turn, shared_)) : std::nullopt;
    std::ranges::for_each(routes(), [&](const Route& route) { serve(route, fused ? &*fused : nullptr); });
}

void SharedFlow::serve(const Route& route, const OptimizerStep* fused) const {
    const Channel& channel = route.channel;
    const Step step = link_.step(channel);
    const Batch mean = channel.part(aggregate_);
    const Channel& sent = channel.sum ? *channel.sum : channel;
    // The last decoding, whose result everyone applies. `copy` receives that too.
    const auto arrive = [&](const Channel& on, const Packets& packets, const Target& target, Batch copy) {
        if (fused != nullptr && on.traits.steps_from) {
            run_.backend.codecs().add_and_step(packets, *on.traits.steps_from,
                                               {target, copy, part_of(*fused, channel.tensor.offset, channel.length)});
            return;
        }
        on.codec->decode(step, packets, target);
        if (copy) {
            run_.backend.vectors().copy(target.rows, copy);
        }
    };

    if (route.reply_kind == Reply::none || route.reply_kind == Reply::relayed) {
        if (is_sum_) {
            arrive(sent, sent.packets, Target::sum(mean, factor_), {});
        }
    } else if (route.reply_kind == Reply::dense || !channel.compressed) {
        const Batch reply = route.reply.floats(0, channel.length);
        run_.backend.codecs().write_headers(route.reply, Format::float32, 4 * channel.length);
        is_sum_ ? arrive(sent, sent.packets, Target::sum(reply, factor_), mean)
                : run_.backend.vectors().copy(mean, reply);
    } else if (channel.traits.linear) {
        average({}, channel.packets, *channel.traits.linear, route.reply);
        arrive(route.back(), route.reply, Target::sum(mean), {});
        channel.codec->remember(step, route.reply);
    } else {
        if (is_sum_) {
            sent.codec->decode(step, sent.packets, Target::sum(mean, factor_));
        }
        Step as_sender = step;
        as_sender.senders = {};  // The server has a random stream of its own, and the only row of its state.
        server_.send(as_sender, route.back(), {.gradients = aggregate_, .carry = input_.carry}, route.reply);
        arrive(route.back(), route.reply, Target::sum(mean), {});
    }
    restore(channel);
}

void SharedFlow::restore(const Channel& channel) const {
    if (is_sum_) {
        link_.senders().restore(run_.backend.vectors(), channel, channel.part(aggregate_));
    }
}

void SharedFlow::count(const Packets& packets, Counter counter) const {
    const Courier& courier = run_.courier;
    const Group encoded =
        counter == replies ? Group{0, courier.leads() ? packets.count() : 0} : courier.own(packets.count());
    if (encoded.count != 0) {
        run_.backend.codecs().count_bytes(encoded.own(packets), byte_counts_.row(counter));
    }
}

void SharedFlow::count_round() {
    std::ranges::for_each(outbox_.inside(), [&](const Channel& channel) { count(channel.packets, intra); });
    for (const auto& [channel, reply_kind, reply, back] : routes()) {
        count(channel.proposals, summable);
        count(channel.joined, replies);
        count(channel.headers, channel.traits.summable ? summable : gathered);
        count(reply_kind == Reply::relayed ? channel.headers : reply, replies);
    }
    const ProtocolBytes each = link_.first_channel().codec->protocol_bytes();
    const auto machines = static_cast<double>(run_.roster.machines());
    protocol_bytes_[0] += machines * (each.opening_up + each.closing_up);
    protocol_bytes_[1] += machines * (each.opening_down + each.closing_down);
}

Traffic SharedFlow::traffic() const {
    const std::vector<std::uint64_t> bytes = run_.backend.download(byte_counts_);
    return {bytes[summable], bytes[gathered], bytes[replies], bytes[intra], protocol_bytes_[0], protocol_bytes_[1]};
}

}  // namespace gradwire
