#include "core/methods/reducers/reducer.h"

namespace gradwire {
namespace {

class WeightedMean : public Reducer {
public:
    explicit WeightedMean(const Context& /*context*/) {}

    void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const override {
        for (const Channel& channel : link.channels()) {
            const Step step = link.step(channel);
            if (const Batch estimates = link.senders().traits().estimates; channel.compressed && estimates) {
                weighted_mean(step.backend.vectors(), reporters, channel.part(aggregate), channel.part(estimates));
            } else if (channel.sum) {
                const ConstBatch sum = channel.sum->packets.floats(0, channel.length);
                divide_by_weight(step.backend.vectors(), reporters, sum, channel.part(aggregate));
            } else {
                channel.codec->decode_mean(step, channel.packets, reporters, channel.part(aggregate));
            }
        }
    }
    [[nodiscard]] float weight(std::size_t examples) const override { return static_cast<float>(examples); }
    [[nodiscard]] Takes takes() const override { return Takes::sums; }
};

class Mean : public WeightedMean {
public:
    explicit Mean(const Context& context) : WeightedMean(context), senders_(context.senders) {}

    [[nodiscard]] float weight(std::size_t /*examples*/) const override { return 1; }
    [[nodiscard]] std::optional<float> factor() const override { return 1 / static_cast<float>(senders_); }

private:
    std::size_t senders_;
};

class Sum final : public Mean {
public:
    using Mean::Mean;

    void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const override {
        Mean::reduce(link, reporters, aggregate);
        link.step(link.first_channel())
            .backend.vectors()
            .combine(static_cast<float>(reporters.size()), aggregate, 0, aggregate, aggregate);
    }
    [[nodiscard]] std::optional<float> factor() const override { return 1; }
};

/// Everyone reports, as its part demands.
class MeanOfSenders final : public Reducer {
public:
    explicit MeanOfSenders(const Context& context)
        : counts_(context.memory.scratch<std::uint32_t>(1, context.length)) {}

    void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const override {
        for (const Channel& channel : link.channels()) {
            Target target = Target::mean(channel.part(aggregate), reporters.size());
            target.senders = channel.part(counts_);
            channel.codec->decode(link.step(channel), channel.packets, target);
        }
    }

private:
    Rows<std::uint32_t> counts_;
};

const RegisteredPart<Reducer> among_senders{
    {.name = "mean-of-senders",
     .help = "Each value is the mean over those who chose it. A server passes their packets on, if that is shorter.",
     .needs = {{Asset::single_updates, "each value's senders must be counted"},
               {Asset::same_senders, "the mean of senders takes every machine's packet"}},
     .is_relayed = true},
    make_part<MeanOfSenders>};
const RegisteredPart<Reducer> by_examples{{.name = "weighted-mean", .help = "Each sender counts by its examples."},
                                          make_part<WeightedMean>};
const RegisteredPart<Reducer> equally{{.name = "mean", .help = "All senders count equally."}, make_part<Mean>};
const RegisteredPart<Reducer> added{{.name = "sum", .help = "Adds the workers' parts of one loss."}, make_part<Sum>};

}  // namespace
}  // namespace gradwire
