#include "core/federated/link.h"

#include <algorithm>
#include <numeric>

#include "core/exchange/route_load.h"

namespace gradwire {

Link::Link(const Setup& setup, std::size_t senders, RunMemory& memory)
    : backend_(memory.backend()),
      seed_(setup.seed),
      start_round_(setup.compresses ? setup.settings.count_or("compression.start_round", 1) : 1),
      senders_(setup.name,  // An uplink's rows change hands between rounds, and a downlink's is the server's.
               {.feedback = setup.compresses ? setup.feedback : Feedback::none, .holding = Holding::alike}, memory,
               senders, total_length(setup.tensors)),
      overflows_(memory.state<std::uint64_t>(setup.name + ".overflows", senders, 1, Holding::tally)) {
    const auto plain_channels = [&] {
        return make_channels(with_plain_codec(setup.settings.section("compression")), setup.tensors, memory, senders);
    };
    channels_ = setup.compresses
                    ? make_sender_channels(setup.settings, setup.tensors, memory, senders, setup.name + '.')
                    : plain_channels();
    if (start_round_ > 1) {
        early_channels_ = plain_channels();
    }
    for (const Channel& channel : channels_) {
        const std::size_t floats = channel.traits.proposal_floats;
        proposals_.push_back(floats == 0 ? Packets{}
                                         : memory.packets(senders, 4 * floats, channel.packets.tensor, channel.length));
    }
}

void Link::begin_round(std::size_t round, std::span<const float> weights) {
    round_ = round;
    is_early_ = round < start_round_;
    for (const Channel& channel : channels()) {
        channel.codec->before_round(step(channel), weights);
        channel.codec->begin_round(step(channel));
    }
}

bool Link::is_lossy() const { return std::ranges::any_of(channels(), &Channel::compressed); }

bool Link::proposes() const {
    return std::ranges::any_of(channels(), [](const Channel& channel) { return channel.traits.proposal_floats != 0; });
}

Step Link::step(const Channel& channel, Group senders) const {
    return RoundContext{backend_, seed_, round_, overflows_}.step(channel, senders);
}

void Link::send(Group group, Batch values) const {
    const Senders::Input input{.gradients = values, .keep = true};
    for (const Channel& channel : channels()) {
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            const Packets own = group.own(proposals(channel));
            senders_.propose(step(channel, group), channel, input, own.floats(0, floats));
            backend_.codecs().write_headers(own, Format::float32, 4 * floats);
        } else {
            senders_.send(step(channel, group), channel, input, group.own(channel.packets));
        }
    }
}

void Link::conclude(Group group, Batch values) const {
    for (const Channel& channel : channels()) {
        if (channel.traits.proposal_floats != 0) {
            senders_.conclude(step(channel, group), channel, {.gradients = values, .keep = true},
                              group.own(channel.packets));
        }
    }
}

std::vector<Packets> Link::sent_packets() const {
    std::vector<Packets> all;
    for (const Channel& channel : channels()) {
        all.push_back(channel.traits.proposal_floats != 0 ? proposals(channel) : channel.packets);
    }
    return all;
}

std::vector<Packets> Link::concluded_packets() const {
    std::vector<Packets> all;
    for (const Channel& channel : channels()) {
        if (channel.traits.proposal_floats != 0) {
            all.push_back(channel.packets);
        }
    }
    return all;
}

std::vector<double> Link::bytes(std::size_t count) const {
    std::vector<double> lengths(count);
    for (const Channel& channel : channels()) {
        const CodecTraits& traits = channel.traits;
        const std::size_t proposal =
            traits.proposal_floats == 0 ? 0 : sizeof(PacketHeader) + (4 * traits.proposal_floats);
        for (std::size_t sender = 0; sender < count; ++sender) {
            PacketHeader header{.payload_bytes = static_cast<std::uint32_t>(traits.capacity)};
            if (traits.varies) {  // Reading back makes a GPU wait, so only these are read.
                backend_.download_bytes(channel.packets.bytes[sender], std::as_writable_bytes(std::span(&header, 1)));
            }
            lengths[sender] += static_cast<double>(proposal + sizeof(PacketHeader) + header.payload_bytes);
        }
    }
    return lengths;
}

Work Link::encode_work() const {
    Work work;
    for (const Channel& channel : channels()) {
        work += modelled_work(channel, senders_.feedback()).send;
    }
    return work;
}

Work Link::decode_work() const {
    Work work;
    std::ranges::for_each(channels(), [&](const Channel& channel) { work += channel.traits.decode; });
    return work;
}

std::uint64_t Link::overflows() const {
    const std::vector<std::uint64_t> counts = backend_.download(overflows_);
    return std::reduce(counts.begin(), counts.end());
}

}  // namespace gradwire
