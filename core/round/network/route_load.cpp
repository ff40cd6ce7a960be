#include "core/round/network/route_load.h"

namespace gradwire {

Reply reply_for(const CodecTraits& traits, bool is_ring, bool two_way) {
    if (traits.linear || two_way) {
        return traits.linear ? Reply::mean_packet : Reply::compressed;
    }
    return is_ring ? Reply::none : Reply::dense;
}

CodecWork modelled_work(const Channel& channel, const Senders& senders) {
    return {senders.work(channel), channel.traits.decode, channel.traits.add.value_or(channel.traits.decode)};
}

void add_route(Load& load, const CodecTraits& traits, const CodecWork& work, Reply reply, std::size_t machines) {
    const Work decode_all = work.decode + (static_cast<double>(machines - 1) * work.add);
    load.encode += work.send;
    if (reply == Reply::dense || reply == Reply::compressed) {
        load.serve += decode_all + traits.finish;
    }
    if (reply == Reply::compressed) {
        load.serve += work.send;
    }
    if (reply != Reply::dense) {
        load.decode += reply == Reply::relayed || (reply == Reply::none && !traits.summable) ? decode_all : work.decode;
    }
    const double exchanges = traits.proposal_floats != 0 ? 2 : 1;
    load.round_trips = std::max(load.round_trips, traits.round_trips());
    double& collectives = traits.summable ? load.reductions : load.gathers;
    collectives = std::max(collectives, exchanges);
}

}  // namespace gradwire
