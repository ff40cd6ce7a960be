#include "core/backend/reference/operations.h"

namespace gradwire {
namespace {

/// Takes all workers in one group, as a GPU does, so that tests cover both ways of grouping.
class ReferenceBackend final : public HostBackend {
public:
    ReferenceBackend() {
        Operations operations;
        operations.vectors = reference::make_vector_ops();
        operations.layers = reference::make_layer_ops();
        operations.tasks = reference::make_task_ops();
        operations.chains = reference::make_chain_ops();
        operations.codecs = reference::make_codec_ops(*operations.vectors);
        operations.matrices = reference::make_matrix_ops();
        operations.embeddings = reference::make_embedding_ops();
        install(std::move(operations));
    }

    [[nodiscard]] std::string name() const override { return "reference"; }
    [[nodiscard]] std::string device() const override { return "plain loops on one thread"; }
    [[nodiscard]] std::size_t slot_count(std::size_t workers) const override { return workers; }
    void for_each_group(std::size_t workers, FunctionRef<void(Group)> work) override { work({0, workers, 0}); }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace gradwire
