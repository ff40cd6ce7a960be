#include "core/codec/sparsity.h"

namespace gradwire {
namespace {

/// Keeps k coordinates drawn without replacement. Payload: 4k + 8 bytes, because a seed stands for the indices.
class RandomK final : public Codec {
public:
    explicit RandomK(const CodecContext& context)
        : k_(values_to_send(context)),
          // The gain n/k is 1 + ω, and C/(1 + ω) is the contraction.
          gain_(context.options.flag("unbiased") && !context.options.flag("contract")
                    ? static_cast<float>(context.tensor.length()) / static_cast<float>(k_)
                    : 1),
          shared_(context.options.flag("shared_seed")) {}

    [[nodiscard]] CodecTraits traits() const override {
        return {.capacity = sampled_payload_bytes(k_),
                .summable = shared_,
                .linear = shared_ ? std::optional(CodecTraits::Linear{8, k_}) : std::nullopt,
                .encode = scattered(k_),
                .decode = scattered(k_)};
    }
    void encode(const Step& step, ConstBatch values, const Packets& packets) const override {
        Sampling sampling{k_, gain_, shared_, step.random};
        if (shared_) {
            sampling.random.worker = 0;
        }
        step.backend.codecs().pack_sampled(values, sampling, packets);
    }
    void decode(const Step& step, const Packets& packets, const Target& target) const override {
        step.backend.codecs().add_sampled(packets, target);
    }

private:
    std::size_t k_;
    float gain_;
    bool shared_;
};

const RegisteredCodec randomk{
    {.name = "randomk",
     .help = "Sends k values at random coordinates, and the seed that chose them.",
     .source = "after BytePS, which draws with replacement and sends indices",
     .options = {sparsity_option(), Option::flag("unbiased", false, "Multiply the values by n/k."),
                 Option::flag("shared_seed", true,
                              "All workers draw the same coordinates in a round, so that packets can be added.")}},
    make_codec<RandomK>};

}  // namespace
}  // namespace gradwire
