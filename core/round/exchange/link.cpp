#include "core/round/exchange/link.h"

#include <algorithm>
#include <numeric>

#include "core/round/exchange/route_load.h"

namespace gradwire {

Link::Link(const Setup& setup, std::size_t senders, RunMemory& memory)
    : backend_(memory.backend()),
      seed_(setup.seed),
      receiver_(setup.receiver),
      start_round_(setup.compresses ? setup.settings.count_or("compression.start_round", 1) : 1),
      senders_(setup.name, setup.compresses ? setup.rules : Senders::Rules{}, memory, senders,
               total_length(setup.tensors)),
      overflows_(setup.keeps_overflows
                     ? memory.state<std::uint64_t>(setup.prefix + "overflows", std::max(senders, setup.overflow_rows),
                                                   1, Holding::tally)
                     : memory.scratch<std::uint64_t>(senders, 1)) {
    const auto plain_channels = [&] {
        return make_channels(with_plain_codec(setup.settings.section("compression")), setup.tensors, memory, senders);
    };
    channels_ = setup.compresses ? make_sender_channels(setup.settings, setup.tensors, memory, senders, setup.prefix)
                                 : plain_channels();
    if (start_round_ > 1) {
        early_channels_ = plain_channels();
    }
}

void Link::prepare(std::size_t round, std::span<const float> weights) {
    round_ = round;
    is_early_ = round < start_round_;
    std::ranges::for_each(channels(),
                          [&](const Channel& channel) { channel.codec->before_round(step(channel), weights); });
}

void Link::open() const {
    std::ranges::for_each(channels(), [&](const Channel& channel) { channel.codec->begin_round(step(channel)); });
}

bool Link::is_lossy() const { return std::ranges::any_of(channels(), &Channel::compressed); }

bool Link::proposes() const { return std::ranges::any_of(channels(), &Channel::proposes); }

Step Link::step(const Channel& channel, Group senders) const {
    const RandomStream random{seed_, Purpose::codec, static_cast<std::uint32_t>(round_),
                              static_cast<std::uint32_t>(senders.first), channel.packets.tensor};
    return {backend_, senders, random, senders.own(overflows_)};
}

void Link::send(Group group, const Senders::Input& input) const {
    for (const Channel& channel : channels()) {
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            const Packets own = group.own(channel.proposals);
            senders_.propose(step(channel, group), channel, input, own.floats(0, floats));
            backend_.codecs().write_headers(own, Format::float32, 4 * floats);
        } else {
            senders_.send(step(channel, group), channel, input, group.own(channel.packets));
        }
    }
}

void Link::join_proposals(std::span<const Reporter> reporters, Averaging average) const {
    for (const Channel& channel : channels()) {
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            if (!channel.codec->join_proposals(step(channel), channel.proposals.floats(0, floats), reporters,
                                               channel.joined.floats(0, floats))) {
                average(channel.proposals, {0, floats}, channel.joined);
            }
            backend_.codecs().write_headers(channel.joined, Format::float32, 4 * floats);
        }
    }
}

void Link::agree() const {
    for (const Channel& channel : channels()) {
        if (channel.proposes()) {
            channel.codec->agree(step(channel), channel.joined.floats(0, channel.traits.proposal_floats));
        }
    }
}

void Link::conclude(Group group, const Senders::Input& input) const {
    for (const Channel& channel : channels()) {
        if (channel.proposes()) {
            senders_.conclude(step(channel, group), channel, input, group.own(channel.packets));
        }
    }
}

std::vector<Packets> Link::sent_packets() const {
    std::vector<Packets> all;
    std::ranges::transform(channels(), std::back_inserter(all), [](const Channel& channel) {
        return channel.proposes() ? channel.proposals : channel.packets;
    });
    return all;
}

std::vector<Packets> Link::first_exchange(Packets Channel::* kind) const {
    std::vector<Packets> all;
    for (const Channel& channel : channels()) {
        if (channel.proposes()) {
            all.push_back(channel.*kind);
        }
    }
    return all;
}

std::vector<double> Link::bytes(std::size_t count) const {
    std::vector<double> lengths(count);
    for (const Channel& channel : channels()) {
        for (std::size_t sender = 0; sender < count; ++sender) {
            lengths[sender] += static_cast<double>(channel.bytes_of(backend_, sender));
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
