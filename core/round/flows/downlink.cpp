#include "core/round/flows/downlink.h"

#include <utility>

namespace gradwire {
namespace {

Link::Setup uncompressed(Link::Setup setup) {
    setup.name += ".whole";
    setup.prefix = setup.name + '.';
    setup.compresses = false;
    return setup;
}

void decode_all(const Link& link, Batch into) {
    for (const Channel& channel : link.channels()) {
        channel.codec->decode(link.step(channel), channel.packets, Target::sum(channel.part(into)));
    }
}

}  // namespace

Downlink::Downlink(const Link::Setup& setup, Batch shared, RunMemory& memory, Courier& courier)
    : backend_(memory.backend()),
      courier_(courier),
      shared_(shared),
      whole_(uncompressed(setup), 1, memory),
      reply_(setup, 1, memory),
      received_(memory.scratch(1, shared.length)),
      change_(memory.scratch(setup.compresses ? 1 : 0, shared.length)),
      decoded_(memory.scratch(change_.count, shared.length)),
      squares_(memory.state<double>(setup.name + ".squares", 2, 1)) {}

void Downlink::publish(std::size_t round) {
    whole_.prepare(round);
    if (courier_.leads() || ranks_are_current_) {
        whole_.send({}, {.gradients = shared_, .keep = true});
    }
    if (!std::exchange(ranks_are_current_, true)) {
        courier_.send_down(whole_.sent_packets());
    }
    decode_all(whole_, received_);
    if (!courier_.leads()) {
        backend_.vectors().copy(received_, shared_);
    }
}

void Downlink::send_change() {
    const Senders::Input input{.gradients = change_, .keep = true};
    if (courier_.leads()) {
        reply_.send({}, input);
    }
    courier_.send_down(reply_.sent_packets());
    for (const Channel& channel : reply_.channels()) {  // A lone sender's proposal is the mean.
        if (const std::size_t floats = channel.traits.proposal_floats; floats != 0) {
            channel.codec->agree(reply_.step(channel), channel.proposals.floats(0, floats));
        }
    }
    if (courier_.leads()) {
        reply_.conclude({}, input);
    }
    if (reply_.proposes()) {
        courier_.send_down(reply_.first_exchange(&Channel::packets));
    }
    decode_all(reply_, decoded_);
    for (const Channel& channel : reply_.channels()) {
        channel.codec->remember(reply_.step(channel), channel.packets);
    }
}

void Downlink::update(std::size_t round, float rate, FunctionRef<void(Batch)> step) {
    reply_.prepare(round);
    reply_.open();
    if (!reply_.is_lossy()) {
        if (courier_.leads()) {
            step(shared_);
        }
        ranks_are_current_ = false;
        return;
    }
    VectorOps& vectors = backend_.vectors();
    if (courier_.leads()) {
        vectors.copy(shared_, change_);
        step(change_);
        vectors.combine(1, change_, -1, shared_, change_);
        vectors.combine(1 / rate, change_, 0, change_, change_);
    }
    send_change();
    vectors.combine(1, shared_, rate, decoded_, shared_);
    compare(vectors, decoded_, change_, squares_);
}

}  // namespace gradwire
