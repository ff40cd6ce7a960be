#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

#include "core/masking/schemes.h"
#include "core/masking/secure_sum.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

/// Clips and quantizes on the host, and sums through SecureSum. A client scales its values by its share of the total
/// weight before it rounds them, so the sum has the same range whatever the weights and cannot wrap.
class SecureAggregation final : public Codec {
public:
    SecureAggregation(const CodecContext& context, std::size_t senders)
        : length_(context.tensor.length()),
          bits_(context.options.count("bits")),
          bound_(context.options.real("bound")),
          threshold_(context.options.count_or("threshold", 0)),
          senders_(senders),
          mean_(context.memory.scratch(1, length_)) {
        const Settings& options = context.options;
        if (senders < 2 || senders > most_clients) {
            options.refuse("scheme",
                           fmt::format("which takes 2 to {} clients a round, not {}.", most_clients, senders));
        }
        if (threshold_ > senders) {
            options.refuse("threshold", "but a round has only " + counted(senders, "client") + '.');
        }
        // Beside the sign, every client needs room for its rounding and for at least one step.
        if (const std::size_t needed = round_up(std::bit_width(2 * senders) + 1, 8); bits_ % 8 != 0 || bits_ < needed) {
            options.refuse("bits", fmt::format("but must be a multiple of 8, and for {} at least {}.",
                                               counted(senders, "client"), needed));
        }
        context.memory.keep_on_host(context.tensor.name + ".clipped", std::span(&clipped_, 1), Holding::tally);
    }

    [[nodiscard]] CodecTraits traits() const override {
        return {.capacity = length_ * bits_ / 8,
                .encode = passes(static_cast<double>(senders_), length_),
                .decode = passes(2, length_),
                .on_host = true,
                .least_senders = std::max<std::size_t>(threshold_, 2)};
    }

    void before_round(const Step& step, std::span<const float> weights) const override {
        weights_.assign(weights.begin(), weights.end());
        RandomStream random = step.random;
        random.purpose = Purpose::mask;
        random.worker = 0;
        round_ = std::make_unique<SecureSum>(
            weights.size(), threshold_ != 0 ? threshold_ : std::max<std::size_t>((weights.size() / 2) + 1, 2),
            bits_ / 8, random);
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
        std::vector<Reporter> everyone(packets.count());
        for (std::size_t place = 0; place < packets.count(); ++place) {
            everyone[place] = {place, 0, weights_[place]};
        }
        decode_mean(step, packets, everyone, mean_);
        step.backend.vectors().add_rows(mean_,
                                        Target::sum(target.rows, target.weight * static_cast<float>(packets.count())));
    }

    void decode_mean(const Step& step, const Packets& packets, std::span<const Reporter> reporters,
                     Batch mean) const override {
        std::vector<std::uint64_t> sum(length_);
        std::vector<std::size_t> survivors;
        for (const Reporter& reporter : reporters) {
            add_payload(step.backend, packets, reporter.place, sum);
            survivors.push_back(reporter.place);
        }
        round_->unmask(survivors, sum);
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

    [[nodiscard]] ProtocolBytes protocol_bytes() const override { return round_ ? round_->bytes() : ProtocolBytes{}; }
    void report(std::map<std::string, double>& metrics) const override {
        metrics["clipped"] += static_cast<double>(clipped_);
    }

private:
    static constexpr std::size_t most_clients = 1000;

    /// The levels of a value of 1 at a weight of 1.
    [[nodiscard]] double unit() const {
        const double range = std::ldexp(1.0, static_cast<int>(bits_ - 1)) - static_cast<double>(weights_.size());
        return range / bound_ / std::accumulate(weights_.begin(), weights_.end(), 0.0);
    }

    /// Returns how many values were clipped.
    std::uint64_t quantize(const std::vector<float>& values, double weight, std::vector<std::uint64_t>& levels) const {
        const double scale = weight * unit();

        std::uint64_t clipped = 0;
        for (std::size_t i = 0; i < values.size(); ++i) {
            const double value = std::isnan(values[i]) ? 0 : std::clamp<double>(values[i], -bound_, bound_);
            clipped += value == values[i] ? 0U : 1U;
            levels[i] = static_cast<std::uint64_t>(std::llrint(value * scale));
        }
        return clipped;
    }

    [[nodiscard]] std::vector<float> dequantize(const std::vector<std::uint64_t>& levels, double weight) const {
        const double scale = 1 / (weight * unit());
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

    std::size_t length_;
    std::size_t bits_;
    double bound_;
    std::size_t threshold_;  // 0 for a majority.
    std::size_t senders_;
    Batch mean_;
    mutable std::vector<float> weights_;
    mutable std::unique_ptr<SecureSum> round_;
    mutable std::uint64_t clipped_ = 0;
};

}  // namespace

std::unique_ptr<Codec> make_secure_aggregation(const CodecContext& context, std::size_t senders) {
    return std::make_unique<SecureAggregation>(context, senders);
}

}  // namespace gradwire
