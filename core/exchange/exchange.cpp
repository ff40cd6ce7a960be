#include "core/exchange/exchange.h"

#include <algorithm>
#include <numeric>

#include "core/inspection/inspection.h"

namespace gradwire {
namespace {

Senders::Rules machine_rules(const Settings& settings) {
    const Settings optimizer = settings.section("optimizer");
    return {.feedback = feedback_of(settings),
            .coupled_decay = optimizer.is("weight_decay_mode", "coupled") ? optimizer.single("weight_decay") : 0,
            .momentum = optimizer.is("momentum_at", "worker") ? optimizer.single("momentum") : 0,
            .nesterov = optimizer.flag("nesterov")};
}

}  // namespace

Exchange::Exchange(const Settings& settings, const std::vector<Tensor>& tensors, const NetworkModel& network,
                   std::size_t workers, std::uint64_t seed, RunMemory& memory, Courier& courier, GradientSource source)
    : backend_(memory.backend()),
      courier_(courier),
      seed_(seed),
      workers_(workers),
      machines_(network.machines()),
      length_(total_length(tensors)),
      start_round_(settings.count_or("compression.start_round", 1)),
      is_ring_(network.is_ring()),
      two_way_(settings.flag("compression.two_way")),
      routes_(make_routes(make_sender_channels(settings, tensors, memory, machines_), memory)),
      machine_senders_("machine", machine_rules(settings), memory, machines_, length_),
      server_sender_("server",
                     {.feedback = two_way_ ? feedback_of(settings) : Feedback::none, .holding = Holding::alike}, memory,
                     1, length_),
      machine_rows_(machines_, length_,
                    (source == GradientSource::given && machines_ == workers) || courier.is_real() ||
                        std::ranges::any_of(routes_, &Route::proposes),
                    memory, courier),
      aggregate_(memory.scratch(1, length_)),
      byte_counts_(memory.state<std::uint64_t>("bytes", counters, 1, Holding::tally)),
      overflows_(memory.state<std::uint64_t>("overflows", workers + 1, 1, Holding::tally)),
      clock_(backend_, backend_.slot_count(workers), network.needs_measurement()),
      leakage_(length_, memory),
      equal_weights_(machines_, 1),
      everyone_(equal_reporters(machines_)) {
    courier.deal(machines_, !is_ring_);
    if (routes_.front().channel.traits.on_host) {
        memory.keep_on_host("protocol_bytes", std::span<double>(protocol_bytes_));
    }
    if (start_round_ > 1) {
        early_routes_ = make_routes(
            make_channels(with_plain_codec(settings.section("compression")), tensors, memory, machines_), memory);
    }
    if (machines_ < workers) {
        local_channels_ =
            make_channels(with_plain_codec({}, settings.text("network.intra_compressor")), tensors, memory, workers);
        worker_gradients_ =
            memory.scratch(source == GradientSource::given ? workers : backend_.slot_count(workers), length_);
    }
    if (machine_senders_.feedback() == Feedback::ef21) {
        mean_estimate_ = memory.state("mean_estimate", 1, length_);
    }
}

std::vector<Exchange::Route> Exchange::make_routes(std::vector<Channel> channels, RunMemory& memory) const {
    std::vector<Route> routes;
    for (Channel& channel : channels) {
        const auto packets = [&](std::size_t count, std::size_t capacity) {
            return memory.packets(count, capacity, routes.size(), channel.length);
        };
        Route route{.reply_kind = reply_for(channel.traits, is_ring_, two_way_)};
        if (route.reply_kind != Reply::none) {
            route.reply = packets(1, route.reply_kind == Reply::dense ? 4 * channel.length : channel.traits.capacity);
            route.reply.rule =
                route.reply_kind == Reply::dense ? PayloadRule{.fills_its_room = true} : channel.packets.rule;
        }
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            route.proposals = packets(machines_, 4 * floats);
            route.mean_proposal = packets(1, 4 * floats);
        }
        route.channel = std::move(channel);
        routes.push_back(std::move(route));
    }
    return routes;
}

void Exchange::before_round(std::size_t round) const {
    for (const Route& route : routes_in(round)) {
        route.channel.codec->before_round(
            RoundContext{backend_, seed_, round, overflows_}.step(route.channel, server_group()), equal_weights_);
    }
}

bool Exchange::waits() const {
    return clock_.is_enabled() || courier_.is_real() || std::ranges::any_of(routes_, [](const Route& route) {
               return route.channel.traits.on_host || route.channel.traits.reads_back;
           });
}

void Exchange::measure_leakage(std::size_t round) const {
    for (const Route& route : routes_in(round)) {
        leakage_.look(RoundContext{backend_, seed_, round, overflows_}.step(route.channel, server_group()),
                      route.channel, machine_senders_, 0);
    }
    leakage_.compare(machine_rows_.first());
}

void Exchange::inspect(Inspection& inspection) const {
    std::vector<const Channel*> channels;
    std::ranges::transform(routes_in(inspection.round), std::back_inserter(channels),
                           [](const Route& route) { return &route.channel; });
    leakage_.inspect(channels, machine_senders_, machine_rows_.first(), 0, inspection);
}

void Exchange::report(std::map<std::string, double>& metrics) const {
    leakage_.report(metrics);
    std::ranges::for_each(routes_, [&](const Route& route) { route.channel.codec->report(metrics); });
}

void Exchange::run(const Round& round, LocalWork local_work) {
    const RoundContext context{backend_, seed_, round.number, overflows_};
    const std::vector<Route>& routes = routes_in(round.number);
    const bool two_exchanges = std::ranges::any_of(routes, &Route::proposes);
    const auto input_of = [&](Batch rows) { return Senders::Input{rows, round.weights, round.carry, round.keep}; };
    const auto encoding = [&](Group group, const auto& work) {
        clock_.time(&PhaseSeconds::encode, group.slot, machines_, work);
    };

    for (const Route& route : routes) {
        route.channel.codec->begin_round(context.step(route.channel, server_group()));
    }
    if (!local_channels_.empty()) {
        gather_locally(context, round, local_work);
    }
    machine_rows_.for_each(round.keep || two_exchanges, [&](Group group, Batch rows) {
        const Senders::Input input = input_of(rows);
        if (local_channels_.empty()) {
            clock_.time(&PhaseSeconds::compute, group.slot, workers_, [&] { local_work(group, input.gradients); });
        }
        encoding(group, [&] {
            average_locally(context, group, input.gradients);
            std::ranges::for_each(routes, [&](const Route& route) { send(context, route, group, input); });
        });
    });
    if (two_exchanges) {
        clock_.time(&PhaseSeconds::decode, 0, 1, [&] { agree(context, routes); });
        machine_rows_.for_each(true, [&](Group group, Batch rows) {
            for (const Route& route : routes) {
                if (const Channel& channel = route.channel; route.proposes()) {
                    encoding(group, [&] {
                        machine_senders_.conclude(context.step(channel, group), channel, input_of(rows),
                                                  group.own(channel.packets));
                    });
                }
            }
        });
    }
    const OptimizerStep* fused_update = fuses_update(routes) ? &round.update : nullptr;
    if (courier_.is_real()) {
        serve_over_ranks(context, routes, round.carry);
    } else {
        clock_.time(&PhaseSeconds::decode, 0, 1, [&] {
            std::ranges::for_each(routes,
                                  [&](const Route& route) { serve(context, route, round.carry, fused_update); });
        });
    }
    count_round(routes);
    if (fused_update == nullptr) {
        backend_.vectors().take_step(round.update);
    }
    const ProtocolBytes each = routes.front().channel.codec->protocol_bytes();
    protocol_bytes_[0] += static_cast<double>(machines_) * (each.opening_up + each.closing_up);
    protocol_bytes_[1] += static_cast<double>(machines_) * (each.opening_down + each.closing_down);
}

/// EF21 changes the mean after decoding it, a measured decoding time must not include the update, and a real server
/// replies before it steps.
bool Exchange::fuses_update(const std::vector<Route>& routes) const {
    return !mean_estimate_ && !clock_.is_enabled() && !courier_.is_real() &&
           std::ranges::all_of(routes, [](const Route& route) { return route.channel.traits.steps_from.has_value(); });
}

void Exchange::gather_locally(const RoundContext& context, const Round& round, LocalWork local_work) {
    courier_.for_each_own(backend_, workers_, [&](Group group) {
        const bool has_own_rows = round.keep && worker_gradients_.count == workers_;
        const Batch gradients = has_own_rows ? group.own(worker_gradients_) : group.borrow(worker_gradients_);
        clock_.time(&PhaseSeconds::compute, group.slot, workers_, [&] { local_work(group, gradients); });
        clock_.time(&PhaseSeconds::encode, group.slot, workers_, [&] {
            for (const Channel& channel : local_channels_) {
                channel.codec->encode(context.step(channel, group), channel.part(gradients),
                                      group.own(channel.packets));
            }
        });
    });
    for (const Channel& channel : local_channels_) {
        count(channel.packets, intra);
    }
}

void Exchange::average_locally(const RoundContext& context, Group machines, Batch means) const {
    const std::size_t local = workers_ / machines_;
    for (const Channel& channel : local_channels_) {
        for (std::size_t row = 0; row < machines.count; ++row) {
            channel.codec->decode(context.step(channel, machines),
                                  channel.packets.rows((machines.first + row) * local, local),
                                  Target::mean(channel.part(means.row(row)), local));
        }
    }
}

void Exchange::send(const RoundContext& context, const Route& route, Group machines,
                    const Senders::Input& input) const {
    const Channel& channel = route.channel;
    const Step step = context.step(channel, machines);
    if (route.proposes()) {
        const Packets proposals = machines.own(route.proposals);
        machine_senders_.propose(step, channel, input, proposals.floats(0, channel.traits.proposal_floats));
        backend_.codecs().write_headers(proposals, Format::float32, 4 * channel.traits.proposal_floats);
    } else {
        machine_senders_.send(step, channel, input, machines.own(channel.packets));
    }
}

void Exchange::average_packets(const Packets& packets, const CodecTraits::Linear& linear, const Packets& mean) const {
    backend_.codecs().copy_prefix(packets, linear.prefix_bytes, mean);
    backend_.vectors().add_rows(packets.floats(linear.prefix_bytes, linear.floats),
                                Target::mean(mean.floats(linear.prefix_bytes, linear.floats), machines_));
}

void Exchange::join_proposals(const RoundContext& context, const Route& route) const {
    const std::size_t floats = route.channel.traits.proposal_floats;
    if (route.channel.codec->join_proposals(context.step(route.channel, server_group()),
                                            route.proposals.floats(0, floats), everyone_,
                                            route.mean_proposal.floats(0, floats))) {
        backend_.codecs().write_headers(route.mean_proposal, Format::float32, 4 * floats);
    } else {
        average_packets(route.proposals, {0, floats}, route.mean_proposal);
    }
}

void Exchange::agree(const RoundContext& context, const std::vector<Route>& routes) const {
    if (courier_.is_real()) {
        average_proposals_over_ranks(context, routes);
    }
    for (const Route& route : routes) {
        if (const std::size_t floats = route.channel.traits.proposal_floats; floats != 0) {
            if (!courier_.is_real()) {
                join_proposals(context, route);
            }
            route.channel.codec->agree(context.step(route.channel, server_group()),
                                       route.mean_proposal.floats(0, floats));
        }
    }
}

void Exchange::serve(const RoundContext& context, const Route& route, float carry, const OptimizerStep* update) const {
    const Channel& channel = route.channel;
    const Codec& codec = *channel.codec;
    const Step step = context.step(channel, server_group());
    const Batch mean = channel.part(aggregate_);
    // The last decoding, whose result everyone applies. `copy` receives that too.
    const auto arrive = [&](const Packets& packets, const Target& target, Batch copy = {}) {
        if (update != nullptr && channel.traits.steps_from) {
            backend_.codecs().add_and_step(packets, *channel.traits.steps_from,
                                           {target, copy, part_of(*update, channel.tensor.offset, channel.length)});
            return;
        }
        codec.decode(step, packets, target);
        if (copy) {
            backend_.vectors().copy(target.rows, copy);
        }
    };
    if (route.reply_kind == Reply::none) {
        arrive(channel.packets, Target::mean(mean, machines_));
    } else if (route.reply_kind == Reply::dense || !channel.compressed) {
        backend_.codecs().write_headers(route.reply, Format::float32, 4 * channel.length);
        arrive(channel.packets, Target::mean(route.reply.floats(0, channel.length), machines_), mean);
    } else if (channel.traits.linear) {
        average_packets(channel.packets, *channel.traits.linear, route.reply);
        arrive(route.reply, Target::sum(mean));
        codec.remember(step, route.reply);
    } else {
        codec.decode(step, channel.packets, Target::mean(mean, machines_));
        Step as_sender = step;
        as_sender.senders = {};  // The server has a random stream of its own, and the only row of its state.
        server_sender_.send(as_sender, channel, {.gradients = aggregate_, .carry = carry}, route.reply);
        arrive(route.reply, Target::sum(mean));
    }
    follow_estimate(channel);
}

/// With EF21, the packets bring only the change of the mean.
void Exchange::follow_estimate(const Channel& channel) const {
    if (channel.compressed && mean_estimate_) {
        backend_.vectors().add_rows(channel.part(aggregate_), Target::add(channel.part(mean_estimate_), 1));
        backend_.vectors().copy(channel.part(mean_estimate_), channel.part(aggregate_));
    }
}

void Exchange::count(const Packets& packets, Counter counter) const {
    const Group encoded =
        counter == replies ? Group{0, courier_.leads() ? packets.count() : 0} : courier_.own(packets.count());
    if (encoded.count != 0) {
        backend_.codecs().count_bytes(encoded.own(packets), byte_counts_.row(counter));
    }
}

void Exchange::count_round(const std::vector<Route>& routes) const {
    for (const Route& route : routes) {
        count(route.proposals, summable);
        count(route.mean_proposal, replies);
        count(route.channel.packets, route.channel.traits.summable ? summable : gathered);
        count(route.reply, replies);
    }
}

bool Exchange::is_lossless() const {
    return std::ranges::none_of(routes_, [](const Route& route) { return route.channel.compressed; });
}

Traffic Exchange::traffic() const {
    const std::vector<std::uint64_t> bytes = backend_.download(byte_counts_);
    return {bytes[summable], bytes[gathered], bytes[replies], bytes[intra], protocol_bytes_[0], protocol_bytes_[1]};
}

std::uint64_t Exchange::overflows() const {
    const std::vector<std::uint64_t> counts = backend_.download(overflows_);
    return std::reduce(counts.begin(), counts.end());
}

}  // namespace gradwire
