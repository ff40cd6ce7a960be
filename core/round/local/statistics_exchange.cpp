#include "core/round/local/local_work.h"

#include "core/methods/masks/schemes.h"

namespace gradwire {

StatisticsExchange::StatisticsExchange(const Settings& settings, std::size_t workers, std::size_t length,
                                       std::uint64_t seed, RunMemory& memory)
    : backend_(memory.backend()),
      // Its masks must not be those of the gradients.
      link_({.settings = statistics_settings(settings),
             .tensors = {{"statistics", {length}, 0}},
             .compresses = settings.is("aggregation.scheme", "secure"),
             .seed = RandomStream{seed, Purpose::mask}.digest(),
             .name = "statistics",
             .keeps_overflows = false},
            workers, memory),
      bytes_(memory.scratch<std::uint64_t>(2, 1)) {}

void StatisticsExchange::average(std::size_t round, Batch statistics, Batch mean) {
    const Channel& channel = link_.first_channel();
    const Group all{0, statistics.count, 0};
    link_.prepare(round, std::vector<float>(statistics.count, 1));
    link_.send(all, {statistics});
    if (channel.proposes()) {
        link_.join_proposals(equal_reporters(statistics.count), [](const auto&...) {
            throw std::logic_error("the statistics' proposals cannot be averaged");
        });
        link_.agree();
        link_.conclude(all, {statistics});
        backend_.codecs().count_bytes(channel.proposals, bytes_.row(0));
        backend_.codecs().count_bytes(channel.joined, bytes_.row(1));
    }
    backend_.codecs().count_bytes(channel.packets, bytes_.row(0));
    channel.codec->decode(link_.step(channel), channel.packets, Target::mean(mean, statistics.count));
    ++calls_;
}

void StatisticsExchange::account(std::size_t times, Traffic& traffic, Load& load) const {
    const std::vector<std::uint64_t> bytes = backend_.download(bytes_);
    traffic.summable += times * (bytes[0] / calls_);
    traffic.replies += times * (bytes[1] / calls_);
    const ProtocolBytes each = link_.first_channel().codec->protocol_bytes();
    const auto messages = static_cast<double>(times * link_.first_channel().packets.count());
    traffic.protocol_up += messages * (each.opening_up + each.closing_up);
    traffic.protocol_down += messages * (each.opening_down + each.closing_down);
    // The mean stays with the server, so the last trip is one way.
    load.add(static_cast<double>(times),
             {.round_trips = link_.first_channel().traits.round_trips() - 0.5, .reductions = 1});
}

}  // namespace gradwire
