#include "core/methods/link/link.h"

#include <algorithm>
#include <numeric>

#include "core/methods/masks/schemes.h"

namespace gradwire {

Link::Link(const Setup& setup, std::size_t senders, RunMemory& memory)
    : backend_(memory.backend()),
      seed_(setup.seed),
      receiver_(setup.receiver),
      start_round_(setup.compresses ? setup.settings.count_or("compression.start_round", 1) : 1),
      epochs_per_round_(setup.epochs_per_round),
      senders_(setup.compresses ? setup.stages : Recipe{},
               {setup.settings, setup.name, memory, senders, total_length(setup.tensors), setup.holding}),
      overflows_(setup.keeps_overflows
                     ? memory.state<std::uint64_t>(setup.prefix + "overflows", std::max(senders, setup.overflow_rows),
                                                   1, Holding::tally)
                     : memory.scratch<std::uint64_t>(senders, 1)) {
    const auto plain_channels = [&] {
        return make_channels(with_plain_codec(setup.settings.section("compression")), setup.tensors, memory, senders,
                             "", setup.waves);
    };
    channels_ = setup.compresses
                    ? make_sender_channels(setup.settings, setup.tensors, memory, senders, setup.prefix, setup.waves)
                    : plain_channels();
    weights_.reserve(senders);
    chance_of_whole_ = senders_.chance_of_whole(share_of_bytes());
    if (start_round_ > 1 || chance_of_whole_ > 0) {
        whole_channels_ = plain_channels();
    }
    for (auto* channels : {&channels_, &whole_channels_}) {
        for (Channel& channel : *channels) {
            if (channel.waves && setup.sums_waves) {
                channel.make_room_for_sum(memory);
            }
        }
    }
    if (backend_.is_gpu() && is_lossy() && !is_masked(setup.settings) && (setup.keeps_apart || setup.weighs_senders)) {
        room_ = memory.scratch(senders, std::ranges::max(transformed(channels_, &Channel::length)));
    }
    if (setup.keeps_apart) {
        if (proposes()) {
            setup.settings.refuse("compression.compressor",
                                  "but its senders agree on a plain mean before they encode, which this run does not "
                                  "allow. Use a compressor without a first exchange.");
        }
        std::ranges::for_each(channels_, &Channel::keep_apart);
        std::ranges::for_each(whole_channels_, &Channel::keep_apart);
    }
}

double Link::share_of_bytes() const {
    const std::size_t bytes = sum_of(channels_, [](const Channel& channel) { return channel.traits.capacity; });
    return std::min(static_cast<double>(bytes) / static_cast<double>(4 * sum_of(channels_, &Channel::length)), 1.0);
}

bool Link::tosses_whole(std::size_t round) const {
    return chance_of_whole_ > 0 && round >= start_round_ &&
           (round == 1 || RandomStream{seed_, Purpose::coin}.bits(round) < chance_of_whole_ * 0x1p32);
}

std::size_t Link::tossed_whole(std::size_t rounds) const {
    auto& [counted, whole] = tossed_ = rounds < tossed_.first ? decltype(tossed_){} : tossed_;
    while (counted < rounds && chance_of_whole_ > 0) {
        whole += tosses_whole(++counted) ? 1U : 0U;
    }
    return whole;
}

void Link::prepare(std::size_t round, std::span<const float> weights) {
    round_ = round;
    weights_.assign(weights.begin(), weights.end());
    is_whole_ = (round < start_round_ || tosses_whole(round)) && !whole_channels_.empty();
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
    // The addend keeps a product that is whole on paper from being rounded down.
    const double epochs = (static_cast<double>(std::max<std::size_t>(round_, 1) - 1) * epochs_per_round_) + 1e-9;
    return {backend_,
            senders,
            random,
            senders.own(overflows_),
            static_cast<std::size_t>(epochs),
            is_whole_,
            room_.columns(0, channel.length)};
}

void Link::send(Group group, const Senders::Input& input) const {
    senders_.alter_all(step(first_channel(), group), input);
    for (const Channel& channel : channels()) {
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            const Packets own = group.own(channel.proposals);
            senders_.propose(step(channel, group), channel, input, own.floats(0, floats));
            backend_.codecs().write_headers(own, Format::float32, 4 * floats);
        } else {
            senders_.send(step(channel, group), channel, input, channel.packets_of(group));
        }
    }
}

bool Link::needs_waves() const {
    return std::ranges::any_of(channels(), [](const Channel& channel) { return static_cast<bool>(channel.waves); });
}

void Link::add_up(Group wave) const {
    for (const Channel& channel : channels()) {
        if (!channel.waves) {
            continue;
        }
        const Batch sum = channel.sum ? channel.sum->packets.floats(0, channel.length) : Batch{};
        if (sum && wave.first == 0) {
            backend_.vectors().fill(sum, 0);
        }
        for (std::size_t sender = wave.first; wave.holds(sender); ++sender) {
            if (sum) {
                channel.codec->decode(step(channel), channel.packets_of({sender}), Target::add(sum, weights_[sender]));
            }
            backend_.codecs().copy_prefix(channel.packets_of({sender}), 0, channel.headers.rows(sender, 1));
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

void Link::reveal(std::size_t row, Batch into) const {
    for (const Channel& channel : channels()) {
        if (const Batch estimates = senders_.traits().estimates; channel.compressed && estimates) {
            backend_.vectors().copy(channel.part(estimates.row(row)), channel.part(into));
        } else {
            channel.codec->peek(step(channel), channel.packets_of({row}), channel.part(into));
        }
    }
}

void Link::reveal(std::span<const Reporter> reporters, Batch into) const {
    std::vector<RowMove> moves;
    for (const Reporter& reporter : reporters) {
        moves.emplace_back(reporter.place, moves.size());
    }
    if (needs_waves() || (!room_ && is_lossy())) {
        std::ranges::for_each(moves, [&](const RowMove& move) { reveal(move.from, into.row(move.to)); });
        return;
    }
    backend_.vectors().fill(into, 0);
    for (const Channel& channel : channels()) {
        if (const Batch estimates = senders_.traits().estimates; channel.compressed && estimates) {
            backend_.vectors().move_rows(channel.part(estimates), moves, channel.part(into), false);
        } else {
            channel.codec->add_moved(step(channel), channel.packets, moves, channel.part(into));
        }
    }
}

std::vector<Packets> Link::sent_packets() const {
    return transformed(channels(),
                       [](const Channel& channel) { return channel.proposes() ? channel.proposals : channel.packets; });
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

Work Link::encode_work() const {
    return sum_of(channels(), [&](const Channel& channel) { return senders_.work(channel); });
}

Work Link::decode_work() const {
    return sum_of(channels(), [&](const Channel& channel) { return channel.traits.decode; });
}

void Link::report_overflows(std::map<std::string, double>& metrics) const {
    const std::vector<std::uint64_t> counts = backend_.download(overflows_);
    if (const std::uint64_t overflows = std::reduce(counts.begin(), counts.end()); overflows != 0) {
        metrics["overflows"] += static_cast<double>(overflows);
    }
}

}  // namespace gradwire
