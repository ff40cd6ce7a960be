#pragma once

#include <memory>
#include <vector>

#include "core/methods/codecs/codec.h"
#include "core/methods/link/waves.h"

namespace gradwire {

/// One tensor's way from its senders: its codec, and room for their packets.
struct Channel {
    Tensor tensor;
    std::size_t length = 0;
    std::unique_ptr<Codec> codec;
    CodecTraits traits;
    bool compressed = false;  ///< Or masked: what arrives may differ from what was sent.
    Packets packets;
    Packets proposals;  ///< Empty unless the codec has a first exchange.
    Packets joined;     ///< What the receiver makes of those. Later in the round it may hold the mean packet.
    Packets headers;    ///< Of every sender's packet.
    Waves waves;        ///< If the senders take turns at `packets`.
    /// If the link adds those waves up: the weighted sum of what the packets decode to, as one float32 packet.
    std::unique_ptr<Channel> sum;

    [[nodiscard]] bool proposes() const { return traits.proposal_floats != 0; }
    /// Of senders of the present wave.
    [[nodiscard]] Packets packets_of(Group senders) const { return waves.rows_of(senders).own(packets); }
    void make_room_for_sum(RunMemory& memory);
    /// Hides that its packets could be added without being decoded.
    void keep_apart() {
        traits.summable = false;
        traits.linear.reset();
        traits.bytes_per_value = 0;
    }
    /// The most that bytes_of() can be.
    [[nodiscard]] std::size_t room() const {
        return (proposes() ? sizeof(PacketHeader) + (4 * traits.proposal_floats) : 0) + sizeof(PacketHeader) +
               traits.capacity;
    }
    /// Of each sender's packets in this round, with any proposal. This makes a GPU wait if their lengths vary.
    [[nodiscard]] std::vector<std::size_t> bytes_of(Backend& backend, Group senders) const;

    /// The tensor's part of vectors that hold the whole model.
    template <class T>
    [[nodiscard]] Rows<T> part(Rows<T> whole) const {
        return whole.columns(tensor.offset, length);
    }
};

/// A channel per tensor, or one for the whole model, as the [compression] table `options` says. Codecs name their state
/// after the tensor, with `prefix` before it. Given `waves`, senders take turns at the room for long packets.
std::vector<Channel> make_channels(const Settings& options, const std::vector<Tensor>& tensors, RunMemory& memory,
                                   std::size_t senders, const std::string& prefix = "", Waves waves = {});

/// The same tensors, each with that codec at its defaults.
Settings with_plain_codec(const Settings& options, const std::string& compressor = "none");

inline bool compresses(const Settings& settings) {
    return !settings.is("compression.compressor", "none") || !settings.list("compression.rules").empty();
}

/// Of rules and tiles that do not do what they seem to.
std::vector<std::string> codec_notes(const Settings& settings, const std::vector<Tensor>& tensors);

/// The options of one tensor's codec: the table's own, or those of the first rule that fits.
Settings options_for(const Settings& options, const std::string& tensor);

/// The channels on which senders reach the server: as [compression] says, or one masked channel for the whole vector.
std::vector<Channel> make_sender_channels(const Settings& settings, const std::vector<Tensor>& tensors,
                                          RunMemory& memory, std::size_t senders, const std::string& prefix = "",
                                          Waves waves = {});

}  // namespace gradwire
