#include "core/federated/uplink.h"

#include <cmath>
#include <numeric>

namespace gradwire {

Uplink::Uplink(const Link::Setup& setup, std::size_t clients, std::size_t per_round, RunMemory& memory)
    : backend_(memory.backend()),
      link_(setup, per_round, memory),
      messages_(memory.scratch(per_round, total_length(setup.tensors))),
      mean_(memory.scratch(1, messages_.length)) {
    if (link_.senders().feedback() != Feedback::none) {
        kept_ = memory.state(setup.name + ".kept", clients, messages_.length);
        kept_squares_ = memory.scratch<double>(clients, 1);
    }
    for (const Channel& channel : link_.channels()) {
        const CodecTraits& traits = channel.traits;
        mean_packets_.push_back(traits.proposal_floats == 0
                                    ? Packets{}
                                    : memory.packets(1, std::max(4 * traits.proposal_floats, traits.capacity),
                                                     channel.packets.tensor, channel.length));
    }
}

void Uplink::send(Group group, std::span<const std::uint32_t> cohort) const {
    for (std::size_t place = group.first; place < group.first + group.count && kept_; ++place) {
        backend_.vectors().copy(kept_.row(cohort[place]), link_.senders().kept().row(place));
    }
    link_.send(group, group.own(messages_));
}

void Uplink::agree(std::span<const Reporter> reporters) const {
    for (const Channel& channel : link_.channels()) {
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            const Batch mean = mean_packets_[channel.packets.tensor].floats(0, floats);
            weighted_mean(backend_.vectors(), reporters, mean, link_.proposals(channel).floats(0, floats));
            channel.codec->agree(link_.step(channel), mean);
        }
    }
}

void Uplink::decode_mean(const Channel& channel, std::span<const Reporter> reporters) const {
    VectorOps& vectors = backend_.vectors();
    const Step step = link_.step(channel);
    if (channel.traits.proposal_floats != 0 && channel.traits.linear) {
        const Packets& mean = mean_packets_[channel.packets.tensor];
        const auto [prefix, floats] = *channel.traits.linear;
        backend_.codecs().copy_prefix(channel.packets, prefix, mean);
        weighted_mean(vectors, reporters, mean.floats(prefix, floats), channel.packets.floats(prefix, floats));
        channel.codec->remember(step, mean);
    }
    if (channel.compressed && link_.senders().feedback() == Feedback::ef21) {
        // The server keeps each client's estimate too, from the same packets.
        weighted_mean(vectors, reporters, channel.part(mean_), channel.part(link_.senders().kept()));
    } else {
        channel.codec->decode_mean(step, channel.packets, reporters, channel.part(mean_));
    }
}

void Uplink::receive(std::span<const Reporter> reporters, std::size_t cohort_size) const {
    if (link_.proposes()) {
        agree(reporters);
        backend_.for_each_group(cohort_size, [&](Group group) { link_.conclude(group, group.own(messages_)); });
    }
    for (const Channel& channel : link_.channels()) {
        decode_mean(channel, reporters);
    }
    for (const Reporter& reporter : kept_ ? reporters : std::span<const Reporter>()) {
        backend_.vectors().copy(link_.senders().kept().row(reporter.place), kept_.row(reporter.client));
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
            bytes += (2 * sizeof(PacketHeader)) + (4 * floats) + channel.traits.capacity;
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
