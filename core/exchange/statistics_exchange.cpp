#include "core/exchange/statistics_exchange.h"

#include "core/masking/schemes.h"

namespace gradwire {

StatisticsExchange::StatisticsExchange(const Settings& settings, std::size_t workers, std::size_t length,
                                       std::uint64_t seed, RunMemory& memory)
    : backend_(memory.backend()),
      seed_(RandomStream{seed, Purpose::mask}.digest()),  // Its masks must not be those of the gradients.
      channel_(std::move(
          make_sender_channels(statistics_settings(settings), {{"statistics", {length}, 0}}, memory, workers).front())),
      overflows_(memory.scratch<std::uint64_t>(workers, 1)),
      bytes_(memory.scratch<std::uint64_t>(2, 1)) {
    if (const std::size_t floats = channel_.traits.proposal_floats; floats != 0) {
        proposals_ = memory.packets(workers, 4 * floats, 0, length);
        joined_ = memory.packets(1, 4 * floats, 0, length);
    }
}

void StatisticsExchange::average(std::size_t round, ConstBatch statistics, Batch mean) {
    const Codec& codec = *channel_.codec;
    CodecOps& codecs = backend_.codecs();
    const Step step = RoundContext{backend_, seed_, round, overflows_}.step(channel_, {0, statistics.count, 0});
    codec.before_round(step, std::vector<float>(statistics.count, 1));
    if (const std::size_t floats = channel_.traits.proposal_floats; floats != 0) {
        codec.propose(step, statistics, proposals_.floats(0, floats));
        codecs.write_headers(proposals_, Format::float32, 4 * floats);
        if (!codec.join_proposals(step, proposals_.floats(0, floats), equal_reporters(statistics.count),
                                  joined_.floats(0, floats))) {
            throw std::logic_error("the statistics' proposals cannot be averaged");
        }
        codecs.write_headers(joined_, Format::float32, 4 * floats);
        codec.agree(step, joined_.floats(0, floats));
        codecs.count_bytes(proposals_, bytes_.row(0));
        codecs.count_bytes(joined_, bytes_.row(1));
    }
    codec.encode(step, statistics, channel_.packets);
    codecs.count_bytes(channel_.packets, bytes_.row(0));
    codec.decode(step, channel_.packets, Target::mean(mean, statistics.count));
    ++calls_;
}

void StatisticsExchange::account(std::size_t times, Traffic& traffic, Load& load) const {
    const std::vector<std::uint64_t> bytes = backend_.download(bytes_);
    traffic.summable += times * (bytes[0] / calls_);
    traffic.replies += times * (bytes[1] / calls_);
    const ProtocolBytes each = channel_.codec->protocol_bytes();
    const auto messages = static_cast<double>(times * channel_.packets.count());
    traffic.protocol_up += messages * (each.opening_up + each.closing_up);
    traffic.protocol_down += messages * (each.opening_down + each.closing_down);
    // The mean stays with the server, so the last trip is one way.
    load.add(static_cast<double>(times), {.round_trips = channel_.traits.round_trips() - 0.5, .reductions = 1});
}

}  // namespace gradwire
