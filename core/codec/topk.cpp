#include "core/codec/sparsity.h"

namespace gradwire {
namespace {

/// Keeps the k largest magnitudes. Payload: 8k bytes.
class TopK final : public Codec {
public:
    explicit TopK(const CodecContext& context)
        : length_(context.tensor.length()),
          k_(values_to_send(context)),
          workspace_(context.memory.scratch<std::byte>(
              context.slot_count, context.memory.backend().codecs().largest_workspace(length_, k_))) {}

    [[nodiscard]] CodecTraits traits() const override {
        return {.capacity = sparse_payload_bytes(k_),
                .encode = passes(2, length_) + scattered(k_),
                .decode = scattered(k_),
                .steps_from = Format::sparse,
                .rule = {Format::sparse}};
    }
    void encode(const Step& step, ConstBatch values, const Packets& packets) const override {
        step.backend.codecs().pack_largest(values, k_, packets, step.senders.borrow(workspace_));
    }
    void decode(const Step& step, const Packets& packets, const Target& target) const override {
        step.backend.codecs().add_sparse(packets, target);
    }

private:
    std::size_t length_;
    std::size_t k_;
    Workspace workspace_;
};

const RegisteredCodec topk{{.name = "topk",
                            .help = "Sends the k largest magnitudes and their indices; ties go to the lower index.",
                            .source = "as in BytePS",
                            .options = {sparsity_option()}},
                           make_codec<TopK>};

}  // namespace
}  // namespace gradwire
