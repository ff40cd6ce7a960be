#include <algorithm>

#include "core/exchange/exchange.h"

// What an exchange asks of devices and links, for the modelled time.
namespace gradwire {

Load Exchange::round_load(const std::vector<Route>& routes) const {
    Load load{.rounds = 1, .round_trips = 1, .model_bytes = 4 * static_cast<double>(length_)};
    for (const Channel& channel : local_channels_) {
        load.encode += channel.traits.encode + channel.traits.decode;
    }
    const auto machines = static_cast<double>(machines_);
    for (const Route& route : routes) {
        const CodecTraits& traits = route.channel.traits;
        Work sending = traits.encode;
        if (route.channel.compressed && machine_senders_.feedback() != Feedback::none) {
            sending += traits.decode + passes(1, route.channel.length);
        }
        load.encode += sending;
        if (route.reply_kind == Reply::dense || route.reply_kind == Reply::compressed) {
            load.serve += (machines * traits.decode) + traits.finish;
        }
        if (route.reply_kind == Reply::compressed) {
            load.serve += sending;
        }
        if (route.reply_kind != Reply::dense) {
            load.decode += (route.reply_kind == Reply::none && !traits.summable ? machines : 1) * traits.decode;
        }
        const double exchanges = route.proposes() ? 2 : 1;
        load.round_trips = std::max(load.round_trips, traits.on_host ? 4 : exchanges);
        double& collectives = traits.summable ? load.reductions : load.gathers;
        collectives = std::max(collectives, exchanges);
    }
    return load;
}

Load Exchange::load(std::size_t rounds) const {
    const std::size_t early = std::min(rounds, start_round_ - 1);
    Load total;
    total.add(static_cast<double>(early), round_load(early_routes_));
    total.add(static_cast<double>(rounds - early), round_load(routes_));
    return total;
}

}  // namespace gradwire
