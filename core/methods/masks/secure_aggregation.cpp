#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/base/support/text.h"
#include "core/methods/masks/schemes.h"
#include "core/methods/masks/secure_sum.h"

namespace gradwire {
namespace {

/// A client multiplies its values by its weight, rounds them and masks them. The range is the one that the user's bound
/// allows, or comes from a secure sum of the clients' magnitudes that goes first, so the sum cannot wrap.
///
/// In a private run, what one client adds must not depend on who else takes part, and rounding must not lengthen it.
/// Nor may the sample decide whether the round fails, so one share recovers a secret.
class SecureAggregation final : public Codec {
public:
    SecureAggregation(const CodecContext& context, std::size_t senders)
        : memory_(context.memory),
          length_(context.tensor.length()),
          bits_(context.options.count("bits")),
          bound_(context.options.is("bound", "auto") ? std::nullopt : std::optional(context.options.real("bound"))),
          threshold_(context.options.count_or("threshold", context.options.flag("private") ? 1 : 0)),
          neighbours_(context.options.has("neighbours") && context.options.value("neighbours").is_number()
                          ? context.options.count("neighbours")
                          : 0),
          failure_(context.options.is("neighbours", "auto") ? context.options.real("failure") : 0),
          is_private_(context.options.flag("private")),
          senders_(senders),
          usual_senders_(std::min(senders, context.options.count_or("usual_senders", senders))),
          mean_(context.memory.scratch(1, length_)),
          weights_(context.memory.joined(senders, 1)) {
        const Settings& options = context.options;
        const std::size_t neighbours = size_for(senders).neighbours;
        if (senders < 2 || senders > most_clients || neighbours >= most_neighbours) {
            options.refuse(
                "scheme",
                fmt::format("which takes 2 to {} clients a round, each with fewer than {} neighbours, not {} with {}.",
                            most_clients, most_neighbours, senders, neighbours));
        }
        options.refuse_if(neighbours_ % 2 != 0, "neighbours", "but must be even: half lie on either side of a client.");
        options.refuse_if(neighbours_ != 0 && threshold_ > neighbours_, "threshold",
                          "which is more than aggregation.neighbours.");
        if (threshold_ > senders) {
            options.refuse("threshold", "but a round has only " + counted(senders, "client") + '.');
        }
        if (threshold_ > neighbours + 1) {
            options.refuse("threshold", fmt::format("but a client has only {}. Give aggregation.neighbours too.",
                                                    counted(neighbours, "neighbour")));
        }
        // Beside the sign, every client needs room for its rounding and for at least one step. In a private run,
        // rounding may cost an update at most an eighth of the clip.
        const auto steps = static_cast<std::size_t>(is_private_ ? 8 * std::sqrt(length_) : 1);
        if (const std::size_t needed = round_up(std::bit_width((steps + 1) * senders) + 1, 8);
            bits_ % 8 != 0 || bits_ < needed) {
            options.refuse("bits", fmt::format("but must be a multiple of 8, and for {} at least {}.",
                                               counted(senders, "client"), needed));
        }
        code_ = {static_cast<std::uint32_t>(bits_ / 8), is_private_, bound_.value_or(0)};
        if (bound_) {
            const std::size_t earlier = memory_.states().size();
            clipped_ = context.memory.state<std::uint64_t>(context.tensor.name + ".clipped", 1, 1, Holding::tally);
            context.memory.states_after(earlier).front().bytes = sizeof(std::uint64_t);  // Stores hold no padding.
        } else {
            code_.magnitude_code = MagnitudeCode::for_clients(senders);
            code_.magnitudes = total_ = context.memory.scratch(1, code_.magnitude_code.digits());
            magnitudes_ = std::make_unique<SecureSum>(context.memory, senders, neighbours);
        }
        // Fewer clients never have more neighbours.
        values_ = std::make_unique<SecureSum>(context.memory, senders, neighbours);
    }

    [[nodiscard]] CodecTraits traits() const override {
        return {.capacity = length_ * bits_ / 8,
                .proposal_floats = bound_ ? 0 : code_.magnitude_code.digits(),
                .encode = passes(static_cast<double>(size_for(usual_senders_).neighbours + 1), length_),
                .decode = passes(2, length_),
                .has_protocol = true,
                .least_senders = is_private_ ? 0 : std::max<std::size_t>(threshold_, 2)};
    }

    void before_round(const Step& step, std::span<const float> weights) const override {
        RandomStream random = step.random;
        random.purpose = Purpose::mask;
        random.worker = 0;
        const MaskGraph graph(weights.size(), size_for(weights.size()),
                              RandomStream{random.digest(), Purpose::neighbours}.digest());
        host_weights_.assign(weights.begin(), weights.end());
        step.backend.upload(weights, weights_.rows(0, weights.size()));
        values_->open(graph, random);
        code_.levels = top_level(weights.size());
        if (bound_) {
            code_.levels /= *bound_;
            code_.levels /=
                is_private_ ? static_cast<double>(senders_) : std::accumulate(weights.begin(), weights.end(), 0.0);
        } else {
            random.seed = random.digest();  // Secrets of its own, since the server learns some of each sum's.
            magnitudes_->open(graph, random);
        }
    }

    void propose(const Step& step, ConstBatch values, Batch proposals) const override {
        step.backend.secure().mask_magnitudes(values, code_.magnitude_code, masking(step, values, *magnitudes_),
                                              proposals);
    }

    [[nodiscard]] bool join_proposals(const Step& step, ConstBatch proposals, std::span<const Reporter> reporters,
                                      Batch joined) const override {
        step.backend.secure().unmask_magnitudes(proposals, magnitudes_->close(reporters), joined);
        return true;
    }

    void agree(const Step& step, ConstBatch mean_proposal) const override {
        step.backend.vectors().copy(mean_proposal, total_);
    }

    void encode(const Step& step, ConstBatch values, const Packets& packets) const override {
        step.backend.secure().mask_levels(values, code_, masking(step, values, *values_), packets, clipped_,
                                          memory_.grace());
    }

    /// Only the sum of all senders can be decoded.
    void decode(const Step& step, const Packets& packets, const Target& target) const override {
        std::vector<Reporter> everyone = equal_reporters(packets.count());
        std::ranges::for_each(everyone, [&](Reporter& reporter) { reporter.weight = host_weights_[reporter.place]; });
        decode_mean(step, packets, everyone, mean_);
        step.backend.vectors().add_rows(mean_,
                                        Target::sum(target.rows, target.weight * static_cast<float>(packets.count())));
    }

    void decode_mean(const Step& step, const Packets& packets, std::span<const Reporter> reporters,
                     Batch mean) const override {
        step.backend.secure().unmask_levels(packets, code_, values_->close(reporters), total_weight(reporters), mean,
                                            memory_.grace());
    }

    void peek(const Step& step, const Packets& packet, Batch into) const override {
        step.backend.secure().unmask_levels(packet, code_, {}, host_weights_.front(), into, memory_.grace());
    }

    void add_sent(const Step& step, const Packets& /*packets*/, ConstBatch values, std::span<const RowMove> moves,
                  Batch into) const override {
        const auto weighed = [&](const RowMove& move) { return RowMove(move.from, move.to, host_weights_[move.from]); };
        step.backend.secure().add_rounded(values, code_, transformed(moves, weighed), into);
    }

    [[nodiscard]] ProtocolBytes protocol_bytes() const override {
        const ProtocolBytes first = magnitudes_ ? magnitudes_->bytes() : ProtocolBytes{};
        const ProtocolBytes second = values_->bytes();
        return {first.opening_up + second.opening_up, first.opening_down + second.opening_down,
                first.closing_up + second.closing_up, first.closing_down + second.closing_down};
    }
    void report(std::map<std::string, double>& metrics) const override {
        metrics["clipped"] += clipped_ ? static_cast<double>(memory_.backend().download(clipped_).front()) : 0;
    }

private:
    static constexpr std::size_t most_clients = 16384;
    static constexpr std::size_t most_neighbours = 1000;

    [[nodiscard]] MaskGraph::Size size_for(std::size_t clients) const {
        MaskGraph::Size size = failure_ > 0 ? MaskGraph::sufficient(clients, failure_) : MaskGraph::complete(clients);
        if (neighbours_ != 0 && neighbours_ < size.neighbours) {
            size = {neighbours_, (neighbours_ / 2) + 1};
        }
        return {size.neighbours, std::min(threshold_ != 0 ? threshold_ : size.threshold, clients)};
    }

    [[nodiscard]] Masking masking(const Step& step, ConstBatch values, const SecureSum& sum) const {
        const Group senders{step.senders.first, values.count};
        return {senders.own(weights_), sum.keys_of(senders)};
    }

    /// Of the sum, with room for every client's rounding.
    [[nodiscard]] double top_level(std::size_t clients) const {
        return std::ldexp(1.0, static_cast<int>(bits_ - 1)) - static_cast<double>(is_private_ ? senders_ : clients);
    }

    const RunMemory& memory_;
    std::size_t length_;
    std::size_t bits_;
    std::optional<double> bound_;
    std::size_t threshold_;   // 0 for the graph's own.
    std::size_t neighbours_;  // 0 unless the user has given a number.
    double failure_;          // That the graph is made for; 0 unless it is chosen by that.
    bool is_private_;
    std::size_t senders_;
    std::size_t usual_senders_;
    Batch mean_;
    Batch weights_;  // [senders, 1]
    Batch total_;    // The digits of the magnitudes' sum, without a bound.
    Rows<std::uint64_t> clipped_;
    mutable LevelCode code_;
    mutable std::vector<float> host_weights_;
    std::unique_ptr<SecureSum> values_;
    std::unique_ptr<SecureSum> magnitudes_;  // Without a bound.
};

}  // namespace

std::unique_ptr<Codec> make_secure_aggregation(const CodecContext& context, std::size_t senders) {
    return std::make_unique<SecureAggregation>(context, senders);
}

Settings mask_options(const Settings& settings) {
    Settings options = settings.section("aggregation");
    const double dropout = settings.has("federated.dropout") ? settings.real("federated.dropout") : 0;
    options.set("failure", {std::max(dropout, 0.1) + (settings.has("federated.deadline") ? 0.25 : 0)});
    if (settings.has("privacy.clip")) {
        options.set("private", {true});
        options.set("bound", settings.value("privacy.clip"));
        options.set("usual_senders",
                    Value::whole(std::max<std::size_t>(settings.count_or("federated.clients_per_round", 65536), 2)));
    }
    return options;
}

Settings statistics_settings(Settings settings) {
    settings.set("compression.compressor", {std::string("none")});
    settings.set("network.intra_compressor", {std::string("none")});
    settings.set("compression.two_way", {false});
    settings.set("compression.rules", {Value::List{}});
    if (settings.is("aggregation.scheme", "secure")) {
        settings.set("aggregation.bound", {std::string("auto")});
        settings.set("aggregation.bits", Value::whole(48));  // Variances differ by many powers of ten.
    } else {
        settings.set("aggregation.scheme", {std::string("plain")});
    }
    return settings;
}

}  // namespace gradwire
