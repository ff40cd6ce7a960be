#pragma once

#include <memory>
#include <optional>

#include "core/backend/run_memory.h"
#include "core/network/device_profile.h"
#include "core/settings/catalog.h"
#include "core/support/tensor.h"

namespace gradwire {

/// One call's circumstances.
struct Step {
    Backend& backend;
    Group senders;
    RandomStream random;            ///< Of this round, this tensor and the first sender.
    Rows<std::uint64_t> overflows;  ///< [senders, 1]
};

/// What the exchange and the network model need to know of a codec.
struct CodecTraits {
    /// Floats at the end of a payload that are linear in the values, after a prefix that all senders share.
    struct Linear {
        std::size_t prefix_bytes;
        std::size_t floats;
    };

    std::size_t capacity = 0;  ///< The longest payload, in bytes.
    bool summable = false;     ///< A ring can add these packets on the way.
    /// If given, the server averages packets without decoding them, and replies with a packet of the same kind.
    std::optional<Linear> linear;
    std::size_t proposal_floats = 0;  ///< If not 0, a first exchange averages this many floats before encoding.
    Work encode;                      ///< For one packet.
    Work decode;
    /// Set if decoding is nothing but an operation that CodecOps::add_and_step() can take over.
    std::optional<Format> steps_from;
 bool varies = false;  ///< Else every payload is as long as `capacity`.
};

/// Turns one tensor of several senders into packets and back. Its state lives in the run's memory.
class Codec {
public:
    virtual ~Codec() = default;

    [[nodiscard]] virtual CodecTraits traits() const = 0;
    virtual void encode(const Step& step, ConstBatch values, const Packets& packets) const = 0;
    virtual void decode(const Step& step, const Packets& packets, const Target& target) const = 0;

    /// Optional: forms the update, encodes it and settles its residual in fewer passes, to the same bits. Returns
    /// false, having done nothing, if it has no such form for this update.
    virtual bool encode_fused(const Step& /*step*/, const Update& /*update*/, const Packets& /*packets*/) const {
        return false;
    }

    /// For codecs with a first exchange: what each sender proposes, and what everyone makes of the mean proposal.
    virtual void begin_round(const Step& /*step*/) const {}
    virtual void propose(const Step& /*step*/, ConstBatch /*values*/, Batch /*proposals*/) const {}
    virtual void agree(const Step& /*step*/, ConstBatch /*mean_proposal*/) const {}
    /// Called with the mean packet of a linear codec.
    virtual void remember(const Step& /*step*/, const Packets& /*reply*/) const {}
};

struct CodecContext {
    const Settings& options;  ///< The [compression] table.
    const Tensor& tensor;
    RunMemory& memory;
    std::size_t slot_count;  ///< Rows that a scratch buffer needs.
};

/// A factory returns null for a tensor that should travel uncompressed.
using RegisteredCodec = Registered<compressors, std::unique_ptr<Codec>(const CodecContext&)>;

template <class Concrete>
std::unique_ptr<Codec> make_codec(const CodecContext& context) {
    return std::make_unique<Concrete>(context);
}

/// Plain float32 packets.
std::unique_ptr<Codec> make_uncompressed(std::size_t length);

/// The work of streaming `length` floats `times` times.
inline Work passes(double times, std::size_t length) { return {0, times * 4 * static_cast<double>(length)}; }

}  // namespace gradwire
