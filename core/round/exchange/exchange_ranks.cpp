#include "core/round/exchange/exchange.h"

// The wire step when the machines are dealt over real ranks. The arithmetic is that of exchange.cpp, to the same bits.
namespace gradwire {

void Exchange::reduce_around(const std::vector<Reduction>& reductions) const {
    std::vector<Courier::Sliced> inputs;
    std::ranges::transform(reductions, std::back_inserter(inputs), &Reduction::sliced);
    courier_.scatter_slices(inputs);
    std::vector<Batch> means;
    for (const auto& [sliced, channel, mean] : reductions) {
        const bool is_linear = mean.count() != 0;
        means.push_back(is_linear ? mean.floats(sliced.prefix_bytes, sliced.values) : channel->part(aggregate_));
        if (is_linear) {
            backend_.codecs().copy_prefix(courier_.own(machines_).own(sliced.packets), sliced.prefix_bytes, mean);
        }
        const Group slice = courier_.own_slice(sliced.values);
        if (slice.count == 0) {
            continue;
        }
        const Target target = Target::mean(means.back().columns(slice.first, slice.count), machines_);
        const std::size_t skipped = slice.first * sliced.value_bytes;
        if (is_linear) {
            backend_.vectors().add_rows(sliced.packets.floats(sliced.prefix_bytes + skipped, slice.count), target);
        } else {
            const Rows<std::byte> rest = sliced.packets.bytes.columns(skipped, sliced.packets.bytes.length - skipped);
            channel->codec->decode(link_.step(*channel),
                                   {rest, sliced.packets.tensor, static_cast<std::uint32_t>(slice.count)}, target);
        }
    }
    courier_.gather_slices(means);
}

void Exchange::average_proposals_around() const {
    std::vector<Reduction> reductions;
    for (const Channel& channel : link_.channels()) {
        if (channel.proposes()) {
            reductions.push_back({{channel.proposals, 0, channel.traits.proposal_floats, 4}, &channel, channel.joined});
        }
    }
    reduce_around(reductions);
}

void Exchange::accept_reply(const Route& route) const {
    const Channel& channel = route.channel;
    const Step step = link_.step(channel);
    if (route.reply_kind == Reply::dense) {
        backend_.vectors().copy(route.reply.floats(0, channel.length), channel.part(aggregate_));
    } else {
        channel.codec->decode(step, route.reply, Target::sum(channel.part(aggregate_)));
    }
    if (route.reply_kind == Reply::mean_packet) {
        channel.codec->remember(step, route.reply);
    }
    follow_estimate(channel);
}

void Exchange::serve_over_ranks(float carry) const {
    const std::vector<Route>& routes = this->routes();
    std::vector<Reduction> reductions;
    std::vector<Packets> whole;
    std::vector<Packets> all_replies;
    for (const Route& route : routes) {
        const Channel& channel = route.channel;
        if (const auto& linear = channel.traits.linear; is_ring_ && linear) {
            reductions.push_back({{channel.packets, linear->prefix_bytes, linear->floats, 4}, &channel, route.reply});
        } else if (is_ring_ && channel.traits.bytes_per_value != 0) {
            reductions.push_back({{channel.packets, 0, channel.length, channel.traits.bytes_per_value}, &channel});
        } else {
            whole.push_back(channel.packets);
            all_replies.push_back(route.reply);
        }
    }
    if (!is_ring_) {
        courier_.send_up(whole);
        for (std::size_t i = 0; i < routes.size() && courier_.leads(); ++i) {
            serve(routes[i], carry, nullptr);
        }
        courier_.send_down(all_replies);
        for (std::size_t i = 0; i < routes.size() && !courier_.leads(); ++i) {
            accept_reply(routes[i]);
        }
        return;
    }
    reduce_around(reductions);
    courier_.gather_around(whole);
    for (const Route& route : routes) {
        if (route.channel.traits.linear) {
            accept_reply(route);
        } else if (route.channel.traits.bytes_per_value != 0) {
            follow_estimate(route.channel);
        } else {
            serve(route, carry, nullptr);
        }
    }
}

}  // namespace gradwire
