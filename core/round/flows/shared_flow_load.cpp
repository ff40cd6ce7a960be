#include <algorithm>
#include <cmath>

#include "core/round/flows/shared_flow.h"

// What a shared flow asks of devices and links, modelled or measured.
namespace gradwire {

Load SharedFlow::load_of(const std::vector<Route>& routes) const {
    Load load{.rounds = 1, .round_trips = 1, .model_bytes = 4 * static_cast<double>(aggregate_.length)};
    for (const Channel& channel : outbox_.inside()) {
        load.encode += channel.traits.encode + channel.traits.decode;
    }
    for (const Route& route : routes) {
        add_route(load, route.channel.traits, modelled_work(route.channel, link_.senders()), route.reply_kind,
                  run_.roster.machines());
    }
    (has_server_ ? load.serve : load.decode) += reducer_->work(run_.roster.machines());
    return load;
}

CodecSeconds SharedFlow::time_codec() const {
    const Channel& channel = link_.first_channel();
    if (!channel.compressed) {
        return {};
    }
    const auto best_seconds = [&](FunctionRef<void()> work) {
        double best = HUGE_VAL;
        int tries = 0;
        for (const Stopwatch all; tries < 3 || (tries < 5 && all.seconds() < 5e-3); ++tries) {
            run_.backend.synchronize();
            const Stopwatch one;
            work();
            run_.backend.synchronize();
            best = std::min(best, one.seconds());
        }
        return best;
    };
    const Step step = link_.step(channel, {});
    const Packets packet = channel.packets.rows(0, 1);
    const Senders::Input input{outbox_.all().row(0), shared_};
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

Load SharedFlow::load(std::size_t rounds) const {
    const std::size_t whole =
        run_.rhythm.exchanges(fragment_, std::min(rounds, link_.early_rounds())) + link_.tossed_whole(rounds);
    Load total;
    total.add(static_cast<double>(whole), load_of(whole_routes_));
    total.add(static_cast<double>(run_.rhythm.exchanges(fragment_, rounds) - whole), load_of(routes_));
    return total;
}

}  // namespace gradwire
