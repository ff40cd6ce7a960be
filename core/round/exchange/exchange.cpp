#include "core/round/exchange/exchange.h"

#include <algorithm>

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
      workers_(workers),
      machines_(network.machines()),
      length_(total_length(tensors)),
      is_ring_(network.is_ring()),
      two_way_(settings.flag("compression.two_way")),
      link_({settings, tensors, true, machine_rules(settings), seed, "machine", "", {machines_, 1, 0}, workers + 1},
            machines_, memory),
      routes_(make_routes(link_.channels(false), memory)),
      early_routes_(make_routes(link_.channels(true), memory)),
      server_sender_("server",
                     {.feedback = two_way_ ? feedback_of(settings) : Feedback::none, .holding = Holding::alike}, memory,
                     1, length_),
      machine_rows_(machines_, length_,
                    (source == GradientSource::given && machines_ == workers) || courier.is_real() || link_.proposes(),
                    memory, courier),
      aggregate_(memory.scratch(1, length_)),
      byte_counts_(memory.state<std::uint64_t>("bytes", counters, 1, Holding::tally)),
      clock_(backend_, backend_.slot_count(workers), network.needs_measurement()),
      leakage_(length_, memory),
      equal_weights_(machines_, 1),
      everyone_(equal_reporters(machines_)) {
    courier.deal(machines_, !is_ring_);
    if (routes_.front().channel.traits.on_host) {
        memory.keep_on_host("protocol_bytes", std::span<double>(protocol_bytes_));
    }
    if (machines_ < workers) {
        local_channels_ =
            make_channels(with_plain_codec({}, settings.text("network.intra_compressor")), tensors, memory, workers);
        worker_gradients_ =
            memory.scratch(source == GradientSource::given ? workers : backend_.slot_count(workers), length_);
    }
    if (link_.senders().feedback() == Feedback::ef21) {
        mean_estimate_ = memory.state("mean_estimate", 1, length_);
    }
}

std::vector<Exchange::Route> Exchange::make_routes(const std::vector<Channel>& channels, RunMemory& memory) const {
    std::vector<Route> made;
    for (const Channel& channel : channels) {
        Route& route = made.emplace_back(Route{channel, reply_for(channel.traits, is_ring_, two_way_)});
        if (const bool is_dense = route.reply_kind == Reply::dense; route.reply_kind != Reply::none) {
            route.reply = memory.packets(1, is_dense ? 4 * channel.length : channel.traits.capacity,
                                         channel.packets.tensor, channel.length);
            route.reply.rule = is_dense ? PayloadRule{.fills_its_room = true} : channel.packets.rule;
        }
    }
    return made;
}

bool Exchange::waits() const {
    return clock_.is_enabled() || courier_.is_real() || std::ranges::any_of(routes_, [](const Route& route) {
               return route.channel.traits.on_host || route.channel.traits.reads_back;
           });
}

void Exchange::report(std::map<std::string, double>& metrics) const {
    leakage_.report(metrics);
    std::ranges::for_each(routes_, [&](const Route& route) { route.channel.codec->report(metrics); });
}

void Exchange::run(const Round& round, LocalWork local_work) {
    const auto input_of = [&](Batch rows) { return Senders::Input{rows, round.weights, round.carry, round.keep}; };
    const auto encoding = [&](Group group, const auto& work) {
        clock_.time(&PhaseSeconds::encode, group.slot, machines_, work);
    };
    const auto decoding = [&](const auto& work) { clock_.time(&PhaseSeconds::decode, 0, 1, work); };

    link_.open();
    if (!local_channels_.empty()) {
        gather_locally(round, local_work);
    }
    machine_rows_.for_each(round.keep || link_.proposes(), [&](Group group, Batch rows) {
        if (local_channels_.empty()) {
            clock_.time(&PhaseSeconds::compute, group.slot, workers_, [&] { local_work(group, rows); });
        }
        encoding(group, [&] {
            average_locally(group, rows);
            link_.send(group, input_of(rows));
        });
    });
    if (link_.proposes()) {
        decoding([&] {
            join_proposals();
            link_.agree();
        });
        machine_rows_.for_each(
            true, [&](Group group, Batch rows) { encoding(group, [&] { link_.conclude(group, input_of(rows)); }); });
    }
    const OptimizerStep* fused_update = fuses_update() ? &round.update : nullptr;
    if (courier_.is_real()) {
        serve_over_ranks(round.carry);
    } else {
        decoding([&] {
            std::ranges::for_each(routes(), [&](const Route& route) { serve(route, round.carry, fused_update); });
        });
    }
    count_round();
    if (fused_update == nullptr) {
        backend_.vectors().take_step(round.update);
    }
}

/// EF21 changes the mean after decoding it, a measured decoding time must not include the update, and a real server
/// replies before it steps.
bool Exchange::fuses_update() const {
    return !mean_estimate_ && !clock_.is_enabled() && !courier_.is_real() &&
           std::ranges::all_of(routes(),
                               [](const Route& route) { return route.channel.traits.steps_from.has_value(); });
}

void Exchange::gather_locally(const Round& round, LocalWork local_work) {
    courier_.for_each_own(backend_, workers_, [&](Group group) {
        const bool has_own_rows = round.keep && worker_gradients_.count == workers_;
        const Batch gradients = has_own_rows ? group.own(worker_gradients_) : group.borrow(worker_gradients_);
        clock_.time(&PhaseSeconds::compute, group.slot, workers_, [&] { local_work(group, gradients); });
        clock_.time(&PhaseSeconds::encode, group.slot, workers_, [&] {
            for (const Channel& channel : local_channels_) {
                channel.codec->encode(link_.step(channel, group), channel.part(gradients), group.own(channel.packets));
            }
        });
    });
    for (const Channel& channel : local_channels_) {
        count(channel.packets, intra);
    }
}

void Exchange::average_locally(Group machines, Batch means) const {
    const std::size_t local = workers_ / machines_;
    for (const Channel& channel : local_channels_) {
        for (std::size_t row = 0; row < machines.count; ++row) {
            channel.codec->decode(link_.step(channel, machines),
                                  channel.packets.rows((machines.first + row) * local, local),
                                  Target::mean(channel.part(means.row(row)), local));
        }
    }
}

void Exchange::average_packets(const Packets& packets, const CodecTraits::Linear& linear, const Packets& mean) const {
    backend_.codecs().copy_prefix(packets, linear.prefix_bytes, mean);
    backend_.vectors().add_rows(packets.floats(linear.prefix_bytes, linear.floats),
                                Target::mean(mean.floats(linear.prefix_bytes, linear.floats), machines_));
}

void Exchange::join_proposals() const {
    if (courier_.is_real() && is_ring_) {
        average_proposals_around();
        return;
    }
    if (courier_.is_real()) {
        courier_.send_up(link_.first_exchange(&Channel::proposals));
    }
    if (courier_.leads()) {
        link_.join_proposals(everyone_, [this](const auto&... packets) { average_packets(packets...); });
    }
    if (courier_.is_real()) {
        courier_.send_down(link_.first_exchange(&Channel::joined));
    }
}

void Exchange::serve(const Route& route, float carry, const OptimizerStep* update) const {
    const Channel& channel = route.channel;
    const Codec& codec = *channel.codec;
    const Step step = link_.step(channel);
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

void Exchange::count_round() {
    for (const auto& [channel, reply_kind, reply] : routes()) {
        count(channel.proposals, summable);
        count(channel.joined, replies);
        count(channel.packets, channel.traits.summable ? summable : gathered);
        count(reply, replies);
    }
    const ProtocolBytes each = link_.first_channel().codec->protocol_bytes();
    protocol_bytes_[0] += static_cast<double>(machines_) * (each.opening_up + each.closing_up);
    protocol_bytes_[1] += static_cast<double>(machines_) * (each.opening_down + each.closing_down);
}

bool Exchange::is_lossless() const {
    return std::ranges::none_of(routes_, [](const Route& route) { return route.channel.compressed; });
}

Traffic Exchange::traffic() const {
    const std::vector<std::uint64_t> bytes = backend_.download(byte_counts_);
    return {bytes[summable], bytes[gathered], bytes[replies], bytes[intra], protocol_bytes_[0], protocol_bytes_[1]};
}

}  // namespace gradwire
