#include "core/round/flows/shared_flow.h"

// The wire step when the machines are dealt over real ranks. The arithmetic is that of shared_flow.cpp, to the same
// bits.
namespace gradwire {

void SharedFlow::reduce_around(const std::vector<Reduction>& reductions) const {
    const std::vector<Courier::Sliced> inputs = transformed(reductions, &Reduction::sliced);
    run_.courier.scatter_slices(inputs);
    std::vector<Batch> means;
    for (const auto& [sliced, channel, mean] : reductions) {
        const bool is_linear = mean.count() != 0;
        means.push_back(is_linear ? mean.floats(sliced.prefix_bytes, sliced.values) : channel->part(aggregate_));
        if (is_linear) {
            run_.backend.codecs().copy_prefix(run_.courier.own(run_.roster.machines()).own(sliced.packets),
                                              sliced.prefix_bytes, mean);
        }
        const Group slice = run_.courier.own_slice(sliced.values);
        if (slice.count == 0) {
            continue;
        }
        const Target target = Target::sum(means.back().columns(slice.first, slice.count), factor_);
        const std::size_t skipped = slice.first * sliced.value_bytes;
        if (is_linear) {
            run_.backend.vectors().add_rows(sliced.packets.floats(sliced.prefix_bytes + skipped, slice.count), target);
        } else {
            const Rows<std::byte> rest = sliced.packets.bytes.columns(skipped, sliced.packets.bytes.length - skipped);
            channel->codec->decode(link_.step(*channel),
                                   {rest, sliced.packets.tensor, static_cast<std::uint32_t>(slice.count)}, target);
        }
    }
    run_.courier.gather_slices(means);
}

void SharedFlow::join_proposals(std::span<const Reporter> reporters) const {
    if (!run_.courier.is_real() || has_server_) {
        VectorFlow::join_proposals(reporters);
        return;
    }
    std::vector<Reduction> reductions;
    for (const Channel& channel : link_.channels()) {
        if (channel.proposes()) {
            reductions.push_back({{channel.proposals, 0, channel.traits.proposal_floats, 4}, &channel, channel.joined});
        }
    }
    reduce_around(reductions);
}

void SharedFlow::accept_reply(const Route& route) const {
    const Channel& channel = route.channel;
    const Step step = link_.step(channel);
    if (route.reply_kind == Reply::dense) {
        run_.backend.vectors().copy(route.reply.floats(0, channel.length), channel.part(aggregate_));
    } else {
        route.back().codec->decode(step, route.reply, Target::sum(channel.part(aggregate_)));
    }
    if (route.reply_kind == Reply::mean_packet) {
        channel.codec->remember(step, route.reply);
    }
    restore(channel);
}

void SharedFlow::serve_over_ranks(const Turn& turn) const {
    if (routes().front().reply_kind == Reply::relayed) {
        run_.courier.send_down(link_.sent_packets());
        serve_all(turn);
        return;
    }
    if (has_server_) {
        const std::vector<Packets> all_replies = transformed(routes(), &Route::reply);
        if (run_.courier.leads()) {
            serve_all(turn);
        }
        run_.courier.send_down(all_replies);
        if (!run_.courier.leads()) {
            std::ranges::for_each(routes(), [&](const Route& route) { accept_reply(route); });
        }
        return;
    }
    std::vector<Reduction> reductions;
    std::vector<Packets> whole;
    for (const auto& [channel, reply_kind, reply, back] : routes()) {
        if (const auto& linear = channel.traits.linear) {
            reductions.push_back({{channel.packets, linear->prefix_bytes, linear->floats, 4}, &channel, reply});
        } else if (channel.traits.bytes_per_value != 0) {
            reductions.push_back({{channel.packets, 0, channel.length, channel.traits.bytes_per_value}, &channel});
        } else {
            whole.push_back(channel.packets);
        }
    }
    reduce_around(reductions);
    run_.courier.gather_around(whole);
    if (!is_sum_) {
        serve_all(turn);
        return;
    }
    for (const Route& route : routes()) {
        if (route.channel.traits.linear) {
            accept_reply(route);
        } else {
            route.channel.traits.bytes_per_value != 0 ? restore(route.channel) : serve(route, nullptr);
        }
    }
}

}  // namespace gradwire
