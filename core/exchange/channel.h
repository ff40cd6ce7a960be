#pragma once

#include <memory>
#include <vector>

#include "core/codec/codec.h"

namespace gradwire {

/// One tensor's way from its senders: its codec, and room for their packets.
struct Channel {
    Tensor tensor;
    std::size_t length = 0;
    std::unique_ptr<Codec> codec;
    CodecTraits traits;
    bool compressed = false;  ///< Or masked: what arrives may differ from what was sent.
    Packets packets;

    /// The tensor's part of vectors that hold the whole model.
    template <class T>
    [[nodiscard]] Rows<T> part(Rows<T> whole) const {
        return whole.columns(tensor.offset, length);
    }
};

/// A channel per tensor, or one for the whole model, as the [compression] table `options` says. Codecs name their state
/// after the tensor, with `prefix` before it.
std::vector<Channel> make_channels(const Settings& options, const std::vector<Tensor>& tensors, RunMemory& memory,
                                   std::size_t senders, const std::string& prefix = "");

/// The same tensors, each with that codec at its defaults.
Settings with_plain_codec(const Settings& options, const std::string& compressor = "none");

bool fits_rule(const Value& rule, const std::string& tensor);

/// The options of one tensor's codec: the table's own, or those of the first rule that fits.
Settings options_for(const Settings& options, const std::string& tensor);

/// The channels on which senders reach the server: as [compression] says, or one masked channel for the whole vector.
std::vector<Channel> make_sender_channels(const Settings& settings, const std::vector<Tensor>& tensors,
                                          RunMemory& memory, std::size_t senders, const std::string& prefix = "");

/// What all steps of one round share.
struct RoundContext {
    Backend& backend;
    std::uint64_t seed;
    std::size_t round;
    Rows<std::uint64_t> overflows;  ///< [workers + 1, 1]

    [[nodiscard]] Step step(const Channel& channel, Group senders) const {
        return {backend,
                senders,
                {seed, Purpose::codec, static_cast<std::uint32_t>(round), static_cast<std::uint32_t>(senders.first),
                 channel.packets.tensor},
                senders.own(overflows)};
    }
};

}  // namespace gradwire
