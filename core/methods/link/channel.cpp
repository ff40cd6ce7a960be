#include "core/methods/link/channel.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <limits>

#include "core/methods/codecs/chain.h"
#include "core/methods/masks/schemes.h"

namespace gradwire {
namespace {

/// Packets that together are shorter than this many copies of their tensor are faster to sum in one pass.
constexpr std::size_t most_copies_held = 8;

void make_room(Channel& channel, std::size_t number, RunMemory& memory, std::size_t senders, Waves waves = {}) {
    if (waves && channel.traits.adds_in_order &&
        senders * channel.traits.capacity > most_copies_held * 4 * channel.length) {
        channel.waves = waves;
    }
    channel.packets = memory.packets(channel.waves.rows(senders), channel.traits.capacity, number, channel.length);
    channel.headers = channel.waves ? memory.packets(senders, 0, number, channel.length) : channel.packets;
    channel.packets.rule = channel.traits.rule;
    channel.packets.rule.fills_its_room = !channel.traits.varies;
    if (const std::size_t bytes = 4 * channel.traits.proposal_floats; bytes != 0) {
        channel.proposals = memory.packets(senders, bytes, number, channel.length);
        channel.joined = memory.packets(1, std::max(bytes, channel.traits.linear ? channel.traits.capacity : 0), number,
                                        channel.length);
    }
}

}  // namespace

void Channel::make_room_for_sum(RunMemory& memory) {
    sum = std::make_unique<Channel>(Channel{tensor, length, make_uncompressed(length)});
    sum->traits = sum->codec->traits();
    sum->packets = memory.packets(1, sum->traits.capacity, packets.tensor, length);
}

std::vector<std::size_t> Channel::bytes_of(Backend& backend, Group senders) const {
    std::vector<std::uint32_t> payloads(senders.count, static_cast<std::uint32_t>(traits.capacity));
    if (traits.varies) {
        backend.download_rows(
            senders.own(headers.bytes).columns(offsetof(PacketHeader, payload_bytes), sizeof(std::uint32_t)),
            std::as_writable_bytes(std::span(payloads)));
    }
    return transformed(payloads, [&](std::size_t payload) { return room() - traits.capacity + payload; });
}

Settings with_plain_codec(const Settings& options, const std::string& compressor) {
    Settings plain({{"compressor", {compressor}}}, {});
    if (options.has("granularity")) {
        plain.set("granularity", options.value("granularity"));
    }
    return plain;
}

Settings options_for(const Settings& options, const std::string& tensor) {
    const Value::List rules = options.list("rules");
    const auto rule = std::ranges::find_if(
        rules, [&](const Value& one) { return fnmatch(one.find("match")->text().c_str(), tensor.c_str(), 0) == 0; });
    if (rule == rules.end()) {
        return options;
    }
    Settings own(Settings::flatten(*rule), rule->place);
    for (const char* key : {"contract", "two_way", "replies"}) {
        if (options.has(key)) {
            own.set(key, options.value(key));
        }
    }
    return own;
}

std::vector<std::string> codec_notes(const Settings& settings, const std::vector<Tensor>& tensors) {
    const Settings options = settings.section("compression");
    Value::List idle = options.list("rules");
    std::vector<std::string> notes;
    for (const Tensor& tensor : tensors) {
        const Settings own = options_for(options, tensor.name);
        std::erase_if(idle, [&](const Value& rule) { return own.is("match", rule.find("match")->text()); });
        if (!own.has("tile") || options.is("granularity", "model") || tensor.length() < 1000) {
            continue;
        }
        if (const Tiling tiling(tensor, own.count("tile")); own.real("k") * static_cast<double>(tiling.size()) < 0.5) {
            notes.push_back(
                fmt::format("the tiles of {} are only {} × {}, and each sends a value, which is far more than k",
                            tensor.name, tiling.height, tiling.width));
        }
    }
    for (const Value& rule : idle) {
        notes.push_back(fmt::format(R"(no tensor gets the rule {}; their names are like "{}")",
                                    rule.find("match")->toml(), tensors.front().name));
    }
    return notes;
}

std::vector<Channel> make_channels(const Settings& options, const std::vector<Tensor>& tensors, RunMemory& memory,
                                   std::size_t senders, const std::string& prefix, Waves waves) {
    const std::vector<Tensor> whole_model{{"model", {total_length(tensors)}, 0}};
    const bool is_whole = options.is("granularity", "model");
    std::vector<Channel> channels;
    for (const Tensor& tensor : is_whole ? whole_model : tensors) {
        Channel channel{{is_whole ? tensor.name : prefix + tensor.name, tensor.shape, tensor.offset}, tensor.length()};
        if (channel.length != 0 && 4 * channel.length >= options.count_or("min_bytes", 0)) {
            const Settings own = options_for(options, tensor.name);
            channel.codec = RegisteredCodec::factory(own.text("compressor"))(
                {own, channel.tensor, memory, memory.slot_count(senders), std::max(senders, timed_packets)});
        }
        channel.compressed = channel.codec != nullptr;
        if (!channel.compressed) {
            channel.codec = make_uncompressed(channel.length);
        }
        channel.traits = channel.codec->traits();
        make_room(channel, channels.size(), memory, senders, waves);
        channels.push_back(std::move(channel));
    }
    return channels;
}

std::vector<Channel> make_sender_channels(const Settings& settings, const std::vector<Tensor>& tensors,
                                          RunMemory& memory, std::size_t senders, const std::string& prefix,
                                          Waves waves) {
    const Settings options = mask_options(settings);
    if (!is_masked(settings)) {
        return make_channels(settings.section("compression"), tensors, memory, senders, prefix, waves);
    }
    std::vector<Channel> channels(1);
    Channel& channel = channels.front();
    channel.length = total_length(tensors);
    channel.tensor = {prefix + tensors.front().name, {channel.length}, 0};
    const CodecContext context{options, channel.tensor, memory, memory.slot_count(senders)};
    channel.codec = (options.is("scheme", "secure") ? make_secure_aggregation : make_matrix_mask)(context, senders);
    channel.compressed = true;
    channel.traits = channel.codec->traits();
    options.refuse_if(channel.traits.capacity > std::numeric_limits<std::uint32_t>::max(), "scheme",
                      "whose packet for this model would be longer than 4 GiB, the limit.");
    make_room(channel, 0, memory, senders);
    return channels;
}

}  // namespace gradwire
