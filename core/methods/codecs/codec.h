#pragma once

#include <memory>
#include <optional>

#include "core/backend/device_profile.h"
#include "core/backend/run_memory.h"
#include "core/base/settings/catalog.h"
#include "core/base/support/tensor.h"

namespace gradwire {

struct Inspection;

/// One call's circumstances.
struct Step {
    Backend& backend;
    Group senders;
    RandomStream random;            ///< Of this round, this tensor and the first sender.
    Rows<std::uint64_t> overflows;  ///< [senders, 1]
    std::size_t epoch = 0;          ///< From 0.
    bool is_whole = false;          ///< This round travels uncompressed, though others do not.
    Batch room;                     ///< If given, a row for each packet, so that add_moved() can decode all at once.
};

/// A client whose report the server uses.
struct Reporter {
    std::size_t place;  ///< In the cohort.
    std::uint32_t client;
    float weight;
};

/// That many, each in its own place and of weight 1.
std::vector<Reporter> equal_reporters(std::size_t count);
double total_weight(std::span<const Reporter> reporters);

/// The last step of every weighted mean. `sum` may be the mean's own memory.
void divide_by_weight(VectorOps& vectors, std::span<const Reporter> reporters, ConstBatch sum, Batch mean);

/// mean = Σ weight·(what `add` adds for the moves from their places to row 0) / Σ weight. Whole-number weights come
/// first and the division last, so that a tied vote is exactly 0.
void weighted_mean(VectorOps& vectors, std::span<const Reporter> reporters, Batch mean,
                   FunctionRef<void(std::span<const RowMove>)> add);
void weighted_mean(VectorOps& vectors, std::span<const Reporter> reporters, Batch mean, ConstBatch rows);

/// One client's messages in a round apart from its packets: two round trips before them, and one after each sum.
struct ProtocolBytes {
    double opening_up = 0;
    double opening_down = 0;
    double closing_up = 0;
    double closing_down = 0;
};

/// What the exchange and the network model need to know of a codec.
struct CodecTraits {  // NOLINT(clang-analyzer-optin.performance.Padding): ordered for reading.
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
    std::optional<Work> add;  ///< For each further packet of a sum, if that is less.
    /// Set if decoding is nothing but an operation that CodecOps::add_and_step() can take over.
    std::optional<Format> steps_from;
    bool varies = false;            ///< Else every payload is as long as `capacity`.
    Work finish;                    ///< Of the server, once for all packets.
    bool has_protocol = false;      ///< It has messages of its own: see ProtocolBytes.
    std::size_t least_senders = 1;  ///< With fewer, a round cannot begin.
    /// If not 0, a payload is nothing but this many bytes for each value, so that a part can be decoded alone.
    std::size_t bytes_per_value = 0;
    PayloadRule rule;
    double variance = 0;     ///< ω in E‖C(p) − p‖² ≤ ω‖p‖², if C is unbiased and random.
    double contraction = 0;  ///< δ in E‖C(p) − p‖² ≤ (1 − δ)‖p‖², if one is known.
    bool is_unbiased = false;
    /// Adding packets one by one gives the bits of decoding their sum, so they need not all be held at once.
    bool adds_in_order = false;

    /// To the server and back, from the start of a round until the server has the mean.
    [[nodiscard]] double round_trips() const {
        const double exchanges = proposal_floats != 0 ? 2 : 1;
        return has_protocol ? 2 + (2 * exchanges) : exchanges;  // Keys and shares come first, and each sum is unmasked.
    }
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
    /// The server's part, where it cannot just average the reporters' proposals. False, having done nothing, if it can.
    [[nodiscard]] virtual bool join_proposals(const Step& /*step*/, ConstBatch /*proposals*/,
                                              std::span<const Reporter> /*reporters*/, Batch /*joined*/) const {
        return false;
    }
    virtual void agree(const Step& /*step*/, ConstBatch /*mean_proposal*/) const {}
    /// The codec of a compressed reply to that many senders, if it is not this one.
    [[nodiscard]] virtual std::unique_ptr<Codec> for_replies(RunMemory& /*memory*/, std::size_t /*senders*/) const {
        return nullptr;
    }
    /// Called with the mean packet of a linear codec.
    virtual void remember(const Step& /*step*/, const Packets& /*reply*/) const {}

    /// Adds what the packets decode to, as VectorOps::move_rows() adds rows.
    virtual void add_moved(const Step& step, const Packets& packets, std::span<const RowMove> moves, Batch into) const;
    /// The weighted mean of the reporters' packets.
    virtual void decode_mean(const Step& step, const Packets& packets, std::span<const Reporter> reporters,
                             Batch mean) const;
    /// The most that the server can make of one packet.
    virtual void peek(const Step& step, const Packets& packet, Batch into) const {
        decode(step, packet, Target::sum(into));
    }

    /// Adds what the server's mean gets from single senders, who wanted to send `values`. The moves have the weight 1,
    /// and go to different rows.
    virtual void add_sent(const Step& step, const Packets& packets, ConstBatch /*values*/,
                          std::span<const RowMove> moves, Batch into) const {
        add_moved(step, packets, moves, into);
    }

    /// For schemes that mask. It comes first in a round, and may wait and allocate. `weights` are those of the
    /// senders, and then of any who take part but will not send.
    virtual void before_round(const Step& /*step*/, std::span<const float> /*weights*/) const {}
    [[nodiscard]] virtual ProtocolBytes protocol_bytes() const { return {}; }
    /// Adds metrics of its own.
    virtual void report(std::map<std::string, double>& /*metrics*/) const {}
    /// Adds what else it has to show.
    virtual void inspect(Backend& /*backend*/, Inspection& /*inspection*/) const {}
};

struct CodecContext {
    const Settings& options;  ///< The [compression] table.
    const Tensor& tensor;
    RunMemory& memory;
    std::size_t slot_count;        ///< Rows that a scratch buffer needs.
    std::size_t most_packets = 1;  ///< That one call decodes.
};

/// The time to add a further packet is measured on this many.
inline constexpr std::size_t timed_packets = 5;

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
