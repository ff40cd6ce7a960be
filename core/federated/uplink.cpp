#include "core/federated/uplink.h"

#include <cmath>
#include <numeric>

namespace gradwire {

Uplink::Uplink(const Link::Setup& setup, std::size_t clients, std::size_t per_round, RunMemory& memory)
    : backend_(memory.backend()),
      courier_(setup.courier),
      link_(setup, per_round, memory),
      messages_(memory.scratch(per_round, total_length(setup.tensors))),
      mean_(memory.scratch(1, messages_.length)) {
    if (link_.senders().feedback() != Feedback::none) {
        kept_ = memory.state(setup.name + ".kept", clients, messages_.length, Holding::by_sender);
        kept_squares_ = memory.scratch<double>(clients, 1);
    }
    for (const Channel& channel : link_.channels()) {
        const CodecTraits& traits = channel.traits;
        mean_packets_.push_back(
            traits.proposal_floats == 0
                ? Packets{}
                : memory.packets(1, std::max(4 * traits.proposal_floats, traits.linear ? traits.capacity : 0),
                                 channel.packets.tensor, channel.length));
    }
}

void Uplink::copy_scaled(ConstBatch from, float factor, Batch to) const {
    factor == 1 ? backend_.vectors().copy(from, to) : backend_.vectors().add_rows(from, Target::sum(to, factor));
}

void Uplink::send(Group group, std::span<const std::uint32_t> cohort) const {
    for (std::size_t place = group.first; place < group.first + group.count && kept_; ++place) {
        copy_scaled(kept_.row(cohort[place]), unit_, link_.senders().kept().row(place));
    }
    link_.send(group, group.own(messages_));
}

void Uplink::share_means() const {
    std::vector<Packets> means;
    std::ranges::copy_if(mean_packets_, std::back_inserter(means), &Packets::count);
    courier_.send_down(means);
}

void Uplink::agree(std::span<const Reporter> reporters) const {
    for (const Channel& channel : link_.channels()) {
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0 && courier_.leads()) {
            const Packets& mean = mean_packets_[channel.packets.tensor];
            backend_.codecs().write_headers(mean, Format::float32, 4 * floats);
            const ConstBatch proposals = link_.proposals(channel).floats(0, floats);
            if (!channel.codec->join_proposals(link_.step(channel), proposals, reporters, mean.floats(0, floats))) {
                weighted_mean(backend_.vectors(), reporters, mean.floats(0, floats), proposals);
            }
        }
    }
    share_means();
    for (const Channel& channel : link_.channels()) {
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            channel.codec->agree(link_.step(channel), mean_packets_[channel.packets.tensor].floats(0, floats));
        }
    }
}

/// The mean packet is where the next round's first exchange starts from.
void Uplink::remember(std::span<const Reporter> reporters) const {
    for (const Channel& channel : link_.channels()) {
        if (channel.traits.proposal_floats != 0 && channel.traits.linear && courier_.leads()) {
            const Packets& mean = mean_packets_[channel.packets.tensor];
            const auto [prefix, floats] = *channel.traits.linear;
            backend_.codecs().copy_prefix(channel.packets, prefix, mean);
            weighted_mean(backend_.vectors(), reporters, mean.floats(prefix, floats),
                          channel.packets.floats(prefix, floats));
        }
    }
    share_means();
    for (const Channel& channel : link_.channels()) {
        if (channel.traits.proposal_floats != 0 && channel.traits.linear) {
            channel.codec->remember(link_.step(channel), mean_packets_[channel.packets.tensor]);
        }
    }
}

/// With EF21 the server keeps each client's estimate too, from the same packets. Its own rank's are already there.
void Uplink::follow_estimates(std::span<const Reporter> reporters) const {
    for (const Reporter& reporter : reporters) {
        if (!courier_.owns(reporter.client)) {
            const Batch estimate = link_.senders().kept().row(reporter.place);
            backend_.vectors().copy(kept_.row(reporter.client), estimate);
            for (const Channel& channel : link_.channels()) {
                if (channel.compressed) {
                    channel.codec->decode(link_.step(channel, {reporter.place}),
                                          channel.packets.rows(reporter.place, 1),
                                          Target::add(channel.part(estimate), 1));
                }
            }
            backend_.vectors().copy(estimate, kept_.row(reporter.client));
        }
    }
}

void Uplink::decode_mean(const Channel& channel, std::span<const Reporter> reporters) const {
    if (channel.compressed && link_.senders().feedback() == Feedback::ef21) {
        weighted_mean(backend_.vectors(), reporters, channel.part(mean_), channel.part(link_.senders().kept()));
    } else {
        channel.codec->decode_mean(link_.step(channel), channel.packets, reporters, channel.part(mean_));
    }
}

void Uplink::receive(std::span<const Reporter> reporters, std::span<const std::uint32_t> cohort) const {
    if (link_.proposes()) {
        agree(reporters);
        courier_.for_each_own(backend_, cohort, [&](Group group) { link_.conclude(group, group.own(messages_)); });
        courier_.send_up(link_.concluded_packets(), cohort);
        remember(reporters);
    }
    if (courier_.leads()) {
        if (link_.senders().feedback() == Feedback::ef21) {
            follow_estimates(reporters);
        }
        for (const Channel& channel : link_.channels()) {
            decode_mean(channel, reporters);
        }
    }
    for (const Reporter& reporter : reporters) {
        if (kept_ && courier_.owns(reporter.client)) {
            copy_scaled(link_.senders().kept().row(reporter.place), 1 / unit_, kept_.row(reporter.client));
        }
    }
}

void Uplink::add_decoded(std::size_t place, Batch into) const {
    for (const Channel& channel : link_.channels()) {
        channel.codec->add_sent(link_.step(channel, {place}), channel.packets.rows(place, 1),
                                channel.part(messages_.row(place)), channel.part(into));
    }
}

double Uplink::guidance_bytes() const {
    std::size_t bytes = 0;
    for (const Channel& channel : link_.channels()) {
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            bytes += sizeof(PacketHeader) + (4 * floats);
            bytes += channel.traits.linear ? sizeof(PacketHeader) + channel.traits.capacity : 0;
        }
    }
    return static_cast<double>(bytes);
}

double Uplink::residual_norm() const {
    if (link_.senders().feedback() != Feedback::vanilla) {
        return 0;
    }
    backend_.vectors().sum_squares(kept_, kept_squares_);
    const std::vector<double> squares = backend_.download(kept_squares_);
    return std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0) / static_cast<double>(squares.size()));
}

}  // namespace gradwire
