#include "core/round/federated/uplink.h"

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
}

void Uplink::copy_scaled(ConstBatch from, float factor, Batch to) const {
    factor == 1 ? backend_.vectors().copy(from, to) : backend_.vectors().add_rows(from, Target::sum(to, factor));
}

void Uplink::send(Group group, std::span<const std::uint32_t> cohort) const {
    for (std::size_t place = group.first; place < group.first + group.count && kept_; ++place) {
        copy_scaled(kept_.row(cohort[place]), unit_, link_.senders().kept().row(place));
    }
    link_.send(group, input_of(group));
}

void Uplink::average(std::span<const Reporter> reporters, const Packets& packets, const CodecTraits::Linear& linear,
                     const Packets& mean) const {
    backend_.codecs().copy_prefix(packets, linear.prefix_bytes, mean);
    weighted_mean(backend_.vectors(), reporters, mean.floats(linear.prefix_bytes, linear.floats),
                  packets.floats(linear.prefix_bytes, linear.floats));
}

/// The mean packet is where the next round's first exchange starts from.
void Uplink::remember(std::span<const Reporter> reporters) const {
    for (const Channel& channel : link_.channels()) {
        if (channel.proposes() && channel.traits.linear && courier_.leads()) {
            average(reporters, channel.packets, *channel.traits.linear, channel.joined);
        }
    }
    courier_.send_down(link_.first_exchange(&Channel::joined));
    for (const Channel& channel : link_.channels()) {
        if (channel.proposes() && channel.traits.linear) {
            channel.codec->remember(link_.step(channel), channel.joined);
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
        if (courier_.leads()) {
            link_.join_proposals(reporters, [&](const auto&... packets) { average(reporters, packets...); });
        }
        courier_.send_down(link_.first_exchange(&Channel::joined));
        link_.agree();
        courier_.for_each_own(backend_, cohort, [&](Group group) { link_.conclude(group, input_of(group)); });
        courier_.send_up(link_.first_exchange(&Channel::packets), cohort);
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
