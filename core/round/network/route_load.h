#pragma once

#include "core/methods/link/senders.h"
#include "core/round/network/network_model.h"

/// What one tensor's way there and back asks of devices and links. Simulated rounds and the advice both go by this.
namespace gradwire {

/// How the mean of a channel gets back to the machines.
enum class Reply : std::uint8_t {
    mean_packet,  ///< A linear codec's packets are averaged as they are.
    compressed,   ///< The server decodes them and compresses the mean.
    dense,        ///< The server decodes them and sends the mean as float32.
    none,         ///< On a ring, every machine decodes them itself.
    relayed,      ///< The server sends everyone all packets, to the same end.
};

/// Whether a server does that, with so many bytes from all machines for so many values.
inline bool relays_packets(const Recipe& recipe, double bytes, std::size_t values) {
    return any_part(recipe, &Part::is_relayed) && bytes < 4 * static_cast<double>(values);
}

Reply reply_for(const CodecTraits& traits, bool is_ring, bool two_way);

struct CodecWork {
    Work send;    ///< With error feedback.
    Work decode;  ///< One packet.
    Work add;     ///< Each further packet of a sum.
};

CodecWork modelled_work(const Channel& channel, const Senders& senders);

/// Adds one round of that tensor to a load whose tensors travel together.
void add_route(Load& load, const CodecTraits& traits, const CodecWork& work, Reply reply, std::size_t machines);

}  // namespace gradwire
