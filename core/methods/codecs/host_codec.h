#pragma once

#include "core/methods/codecs/codec.h"

namespace gradwire {

/// A compressor written as two plain loops over one sender's values. It runs with every backend, but a GPU then waits
/// for the host. Both functions may be called from several threads at once.
class HostCodec : public Codec {
public:
    /// `capacity` is the longest payload, in bytes.
    HostCodec(const CodecContext& context, std::size_t capacity)
        : length_(context.tensor.length()), capacity_(capacity) {}

    /// Writes the payload, which starts as zeros, and returns its length. `random` is this sender's own, for this round
    /// and tensor.
    virtual std::size_t pack(std::span<const float> values, const RandomStream& random,
                             std::span<std::byte> payload) const = 0;
    /// Writes the values, which start as zeros.
    virtual void unpack(std::span<const std::byte> payload, std::span<float> values) const = 0;

    /// It models one pass each way.
    [[nodiscard]] CodecTraits traits() const override;
    void encode(const Step& step, ConstBatch values, const Packets& packets) const final;
    void decode(const Step& step, const Packets& packets, const Target& target) const final;

private:
    std::size_t length_;
    std::size_t capacity_;
};

}  // namespace gradwire
