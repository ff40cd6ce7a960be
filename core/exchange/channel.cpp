#include "core/exchange/channel.h"

#include <limits>

#include "core/masking/schemes.h"

namespace gradwire {
namespace {

void make_room(Channel& channel, std::size_t number, RunMemory& memory, std::size_t senders) {
    channel.packets = memory.packets(senders, channel.traits.capacity, number, channel.length);
    channel.packets.rule = channel.traits.rule;
    channel.packets.rule.fills_its_room = !channel.traits.varies;
}

}  // namespace

std::vector<Channel> make_channels(const std::string& compressor, const Settings& options,
                                   const std::vector<Tensor>& tensors, RunMemory& memory, std::size_t senders) {
    const std::vector<Tensor> whole_model{{"model", {total_length(tensors)}, 0}};
    std::vector<Channel> channels;
    for (const Tensor& tensor : options.is("granularity", "model") ? whole_model : tensors) {
        Channel channel{tensor, tensor.length()};
        if (channel.length != 0 && 4 * channel.length >= options.count_or("min_bytes", 0)) {
            channel.codec =
                RegisteredCodec::factory(compressor)({options, tensor, memory, memory.backend().slot_count(senders)});
        }
        channel.compressed = channel.codec != nullptr;
        if (!channel.compressed) {
            channel.codec = make_uncompressed(channel.length);
        }
        channel.traits = channel.codec->traits();
        make_room(channel, channels.size(), memory, senders);
        channels.push_back(std::move(channel));
    }
    return channels;
}

std::vector<Channel> make_sender_channels(const Settings& settings, const std::vector<Tensor>& tensors,
                                          RunMemory& memory, std::size_t senders) {
    const Settings options = settings.section("aggregation");
    if (options.is("scheme", "plain")) {
        return make_channels(settings.text("compression.compressor"), settings.section("compression"), tensors, memory,
                             senders);
    }
    std::vector<Channel> channels(1);
    Channel& channel = channels.front();
    channel.length = total_length(tensors);
    channel.tensor = {tensors.front().name, {channel.length}, 0};
    const CodecContext context{options, channel.tensor, memory, memory.backend().slot_count(senders)};
    channel.codec = (options.is("scheme", "secure") ? make_secure_aggregation : make_matrix_mask)(context, senders);
    channel.compressed = true;
    channel.traits = channel.codec->traits();
    if (channel.traits.capacity > std::numeric_limits<std::uint32_t>::max()) {
        options.refuse("scheme", "whose packet for this model would be longer than 4 GiB, the limit.");
    }
    make_room(channel, 0, memory, senders);
    return channels;
}

}  // namespace gradwire
