#include "core/backend/reference/operations.h"

namespace gradwire {
namespace {

/// Takes all workers in one group, as a GPU does, so that tests cover both ways of grouping.
class ReferenceBackend final : public HostBackend {
public:
    ReferenceBackend() {
        operations_.vectors = reference::make_vector_ops();
        operations_.layers = reference::make_layer_ops();
        operations_.sequences = reference::make_sequence_ops();
        operations_.tasks = reference::make_task_ops();
        operations_.chains = reference::make_chain_ops();
        operations_.codecs = reference::make_codec_ops(*operations_.vectors);
        operations_.matrices = reference::make_matrix_ops();
        operations_.embeddings = reference::make_embedding_ops();
        operations_.robust = reference::make_robust_ops(*operations_.vectors);
        operations_.secure = reference::make_secure_ops();
    }

    [[nodiscard]] std::string name() const override { return "reference"; }
    [[nodiscard]] std::string device() const override { return "plain loops on one thread"; }
    [[nodiscard]] std::size_t slot_count(std::size_t workers) const override { return workers; }
    void for_each_group(std::size_t workers, FunctionRef<void(Group)> work) override { work({0, workers, 0}); }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace gradwire
