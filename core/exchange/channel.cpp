#include "core/exchange/channel.h"

namespace gradwire {

std::vector<Channel> make_channels(const std::string& compressor, const Settings& options,
                                   const std::vector<Tensor>& tensors, RunMemory& memory, std::size_t senders) {
    const std::vector<Tensor> whole_model{{"model", {total_length(tensors)}, 0}};
    std::vector<Channel> channels;
    for (const Tensor& tensor : options.is("granularity", "model") ? whole_model : tensors) {
        Channel channel{tensor, tensor.length()};
        if (4 * channel.length >= options.count_or("min_bytes", 0)) {
            channel.codec =
                RegisteredCodec::factory(compressor)({options, tensor, memory, memory.backend().slot_count(senders)});
        }
        channel.compressed = channel.codec != nullptr;
        if (!channel.compressed) {
            channel.codec = make_uncompressed(channel.length);
        }
        channel.traits = channel.codec->traits();
        channel.packets = memory.packets(senders, channel.traits.capacity, channels.size(), channel.length);
        channels.push_back(std::move(channel));
    }
    return channels;
}

}  // namespace gradwire
