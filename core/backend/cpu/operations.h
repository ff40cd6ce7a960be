#pragma once

#include <memory>

#include "core/backend/cpu/thread_team.h"
#include "core/backend/host_backend.h"

namespace gradwire::cpu {

// These five are compiled once per instruction set; the call picks the best that this processor has.

std::unique_ptr<VectorOps> make_vector_ops(const ThreadTeam& team);
std::unique_ptr<LayerOps> make_layer_ops(const ThreadTeam& team);
std::unique_ptr<TaskOps> make_task_ops();
std::unique_ptr<ChainOps> make_chain_ops(const ThreadTeam& team);
std::unique_ptr<CodecOps> make_codec_ops(const ThreadTeam& team, VectorOps& vectors);
std::unique_ptr<EmbeddingOps> make_embedding_ops(const ThreadTeam& team);

std::unique_ptr<MatrixOps> make_matrix_ops();

}  // namespace gradwire::cpu
