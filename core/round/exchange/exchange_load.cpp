#include <algorithm>
#include <cmath>

#include "core/round/exchange/exchange.h"

// What an exchange asks of devices and links, modelled or measured.
namespace gradwire {

Load Exchange::round_load(const std::vector<Route>& routes) const {
    Load load{.rounds = 1, .round_trips = 1, .model_bytes = 4 * static_cast<double>(length_)};
    for (const Channel& channel : local_channels_) {
        load.encode += channel.traits.encode + channel.traits.decode;
    }
    for (const Route& route : routes) {
        add_route(load, route.channel.traits, modelled_work(route.channel, link_.senders().feedback()),
                  route.reply_kind, machines_);
    }
    return load;
}

CodecSeconds Exchange::time_codec(ConstBatch weights) const {
    const Channel& channel = link_.first_channel();
    if (!channel.compressed) {
        return {};
    }
    const auto best_seconds = [&](FunctionRef<void()> work) {
        double best = HUGE_VAL;
        int tries = 0;
        for (const Stopwatch all; tries < 3 || (tries < 5 && all.seconds() < 5e-3); ++tries) {
            backend_.synchronize();
            const Stopwatch one;
            work();
            backend_.synchronize();
            best = std::min(best, one.seconds());
        }
        return best;
    };
    const Step step = link_.step(channel, {});
    const Packets packet = channel.packets.rows(0, 1);
    const Senders::Input input{machine_rows_.first(), weights};
    const double encode = best_seconds([&] {
        link_.send({}, input);
        if (channel.proposes()) {
            link_.agree();
            link_.conclude({}, input);
        }
    });
    const auto decoding = [&](std::size_t packets) {
        return best_seconds([&] {
            channel.codec->decode(step, {packet.bytes.repeated(packets), packet.tensor, packet.values},
                                  Target::sum(channel.part(aggregate_)));
        });
    };
    // A codec whose packets cannot be added must decode them all, and is timed on enough of them to tell.
    const std::size_t further = channel.traits.linear ? 0 : timed_packets - 1;
    const double decode = decoding(1);
    return {encode, decode,
            further == 0 ? 0 : std::max(decoding(1 + further) - decode, 0.0) / static_cast<double>(further)};
}

Load Exchange::load(std::size_t rounds) const {
    const std::size_t early = std::min(rounds, link_.early_rounds());
    Load total;
    total.add(static_cast<double>(early), round_load(early_routes_));
    total.add(static_cast<double>(rounds - early), round_load(routes_));
    return total;
}

}  // namespace gradwire
