#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

#include "core/base/support/text.h"
#include "core/methods/masks/schemes.h"
#include "core/methods/masks/secure_sum.h"

namespace gradwire {
namespace {

/// Quantizes on the host, and sums through SecureSum. A client multiplies its values by its weight before it rounds
/// them. The range is that of a MagnitudeSum, or the one that the user's bound allows, so the sum cannot wrap.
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
          mean_(context.memory.scratch(1, length_)) {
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
        if (bound_) {
            context.memory.keep_on_host(context.tensor.name + ".clipped", std::span(&clipped_, 1), Holding::tally);
        }
        // Each thread holds a vector as floats, as levels and as a payload.
        const std::size_t threads = context.memory.backend().is_gpu() ? 1 : context.slot_count;
        context.memory.expect((threads * length_ * (12 + (bits_ / 8))) +
                              ((bound_ ? 1 : 2) * SecureSum::memory_bytes(senders, neighbours)));
    }

    [[nodiscard]] CodecTraits traits() const override {
        return {.capacity = length_ * bits_ / 8,
                .proposal_floats = bound_ ? 0 : MagnitudeSum::digits_for(senders_),
                .encode = passes(static_cast<double>(size_for(usual_senders_).neighbours + 1), length_),
                .decode = passes(2, length_),
                .on_host = true,
                .least_senders = is_private_ ? 0 : std::max<std::size_t>(threshold_, 2)};
    }

    void before_round(const Step& step, std::span<const float> weights) const override {
        weights_.assign(weights.begin(), weights.end());
        RandomStream random = step.random;
        random.purpose = Purpose::mask;
        random.worker = 0;
        const MaskGraph graph(weights.size(), size_for(weights.size()),
                              RandomStream{random.digest(), Purpose::neighbours}.digest());
        round_.reset();
        round_ = std::make_unique<SecureSum>(graph, bits_ / 8, random, memory_);
        if (bound_) {
            unit_ =
                top_level() / *bound_ /
                (is_private_ ? static_cast<double>(senders_) : std::accumulate(weights_.begin(), weights_.end(), 0.0));
        } else {
            random.seed = random.digest();  // Secrets of its own, since the server learns some of each sum's.
            magnitudes_ = std::make_unique<MagnitudeSum>(graph, senders_, random, memory_);
        }
    }

    void propose(const Step& step, ConstBatch values, Batch proposals) const override {
        for (std::size_t row = 0; row < values.count && magnitudes_; ++row) {
            const std::size_t client = step.senders.first + row;
            double largest = 0;
            for (const float value : step.backend.download(values.row(row))) {
                largest = std::isnan(value) ? HUGE_VAL : std::max<double>(largest, std::abs(value));
            }
            step.backend.upload(magnitudes_->masked(client, weights_[client] * largest), proposals.row(row));
        }
    }

    [[nodiscard]] bool join_proposals(const Step& step, ConstBatch proposals, std::span<const Reporter> reporters,
                                      Batch joined) const override {
        if (magnitudes_) {
            step.backend.upload(magnitudes_->add(step.backend.download(proposals), places_of(reporters)), joined);
        }
        return true;
    }

    /// An update that is not finite makes the unit, and with it the whole sum, NaN.
    void agree(const Step& step, ConstBatch mean_proposal) const override {
        const double total = magnitudes_->total(step.backend.download(mean_proposal));
        unit_ = total == 0 ? 1 : top_level() / total;
    }

    void encode(const Step& step, ConstBatch values, const Packets& packets) const override {
        for (std::size_t row = 0; row < values.count; ++row) {
            const std::size_t client = step.senders.first + row;
            std::vector<std::uint64_t> levels(length_);
            std::atomic_ref(clipped_) += quantize(step.backend.download(values.row(row)), weights_[client], levels);
            round_->mask(client, levels);
            std::vector<std::byte> payload(length_ * bits_ / 8);
            for (std::size_t i = 0; i < length_; ++i) {
                std::memcpy(&payload[i * bits_ / 8], &levels[i], bits_ / 8);
            }
            step.backend.upload_bytes(payload, packets.payload<std::byte>(row));
        }
        step.backend.codecs().write_headers(packets, Format::secure, length_ * bits_ / 8);
    }

    /// Only the sum of all senders can be decoded.
    void decode(const Step& step, const Packets& packets, const Target& target) const override {
        std::vector<Reporter> everyone = equal_reporters(packets.count());
        std::ranges::for_each(everyone, [&](Reporter& reporter) { reporter.weight = weights_[reporter.place]; });
        decode_mean(step, packets, everyone, mean_);
        step.backend.vectors().add_rows(mean_,
                                        Target::sum(target.rows, target.weight * static_cast<float>(packets.count())));
    }

    void decode_mean(const Step& step, const Packets& packets, std::span<const Reporter> reporters,
                     Batch mean) const override {
        std::vector<std::uint64_t> sum(length_);
        for (const Reporter& reporter : reporters) {
            add_payload(step.backend, packets, reporter.place, sum);
        }
        round_->unmask(places_of(reporters), sum);
        step.backend.upload(dequantize(sum, total_weight(reporters)), mean);
    }

    void peek(const Step& step, const Packets& packet, Batch into) const override {
        std::vector<std::uint64_t> levels(length_);
        add_payload(step.backend, packet, 0, levels);
        step.backend.upload(dequantize(levels, weights_.front()), into);
    }

    void add_sent(const Step& step, const Packets& /*packet*/, ConstBatch values, Batch into) const override {
        std::vector<std::uint64_t> levels(length_);
        quantize(step.backend.download(values), weights_[step.senders.first], levels);
        step.backend.upload(dequantize(levels, weights_[step.senders.first]), mean_);
        step.backend.vectors().add_rows(mean_, Target::add(into, 1));
    }

    [[nodiscard]] ProtocolBytes protocol_bytes() const override {
        const ProtocolBytes first = magnitudes_ ? magnitudes_->bytes() : ProtocolBytes{};
        const ProtocolBytes second = round_ ? round_->bytes() : ProtocolBytes{};
        return {first.opening_up + second.opening_up, first.opening_down + second.opening_down,
                first.closing_up + second.closing_up, first.closing_down + second.closing_down};
    }
    void report(std::map<std::string, double>& metrics) const override {
        metrics["clipped"] += static_cast<double>(clipped_);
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

    static std::vector<std::size_t> places_of(std::span<const Reporter> reporters) {
        return transformed(reporters, &Reporter::place);
    }

    /// Of the sum, with room for every client's rounding.
    [[nodiscard]] double top_level() const {
        return std::ldexp(1.0, static_cast<int>(bits_ - 1)) -
               static_cast<double>(is_private_ ? senders_ : weights_.size());
    }

    /// Returns how many values were clipped.
    std::uint64_t quantize(const std::vector<float>& values, double weight, std::vector<std::uint64_t>& levels) const {
        const double scale = weight * unit_;
        std::uint64_t clipped = 0;
        for (std::size_t i = 0; i < values.size(); ++i) {
            double value = values[i];
            if (bound_) {
                value = std::isnan(value) ? 0 : std::clamp(value, -*bound_, *bound_);
                clipped += value == values[i] ? 0U : 1U;
            }
            const double level = is_private_ ? std::trunc(value * scale) : value * scale;
            // The range was not made for a late client, whose packet nobody adds.
            levels[i] = std::abs(level) < 0x1p62 ? static_cast<std::uint64_t>(std::llrint(level)) : 0;
        }
        return clipped;
    }

    [[nodiscard]] std::vector<float> dequantize(const std::vector<std::uint64_t>& levels, double weight) const {
        const double scale = 1 / (weight * unit_);
        std::vector<float> values(levels.size());
        std::ranges::transform(levels, values.begin(), [&](std::uint64_t level) {
            return static_cast<float>(
                scale * static_cast<double>(static_cast<std::int64_t>(level << (64 - bits_)) >> (64 - bits_)));
        });
        return values;
    }

    void add_payload(Backend& backend, const Packets& packets, std::size_t row, std::vector<std::uint64_t>& sum) const {
        std::vector<std::byte> payload((length_ * bits_ / 8) + sizeof(std::uint64_t));
        backend.download_bytes(packets.payload<std::byte>(row), std::span(payload).first(length_ * bits_ / 8));
        for (std::size_t i = 0; i < length_; ++i) {
            std::uint64_t word = 0;
            std::memcpy(&word, &payload[i * bits_ / 8], sizeof word);
            sum[i] += word;
        }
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
    mutable std::vector<float> weights_;
    mutable std::unique_ptr<SecureSum> round_;
    mutable std::unique_ptr<MagnitudeSum> magnitudes_;
    mutable double unit_ = 1;  // The levels of a value of 1 at a weight of 1.
    mutable std::uint64_t clipped_ = 0;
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
