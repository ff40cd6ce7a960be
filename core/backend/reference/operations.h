#pragma once

#include <memory>

#include "core/backend/host_backend.h"

namespace gradwire::reference {

std::unique_ptr<VectorOps> make_vector_ops();
std::unique_ptr<LayerOps> make_layer_ops();
std::unique_ptr<SequenceOps> make_sequence_ops();
std::unique_ptr<TaskOps> make_task_ops();
std::unique_ptr<CodecOps> make_codec_ops(VectorOps& vectors);
std::unique_ptr<ChainOps> make_chain_ops();
std::unique_ptr<MatrixOps> make_matrix_ops();
std::unique_ptr<EmbeddingOps> make_embedding_ops();
std::unique_ptr<RobustOps> make_robust_ops(VectorOps& vectors);
std::unique_ptr<SecureOps> make_secure_ops();

/// Calls visit(row, index) for every value of `shape`.
template <class T, class Visit>
void for_each_value(const Rows<T>& shape, const Visit& visit) {
    for (std::size_t row = 0; row < shape.count; ++row) {
        for (std::size_t index = 0; index < shape.length; ++index) {
            visit(row, index);
        }
    }
}

}  // namespace gradwire::reference
