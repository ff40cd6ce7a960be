#pragma once

#include "gpu/runtime/blas.h"

namespace gradwire::gpu {

std::unique_ptr<VectorOps> make_vector_ops(Stream& stream, Blas& blas);
std::unique_ptr<LayerOps> make_layer_ops(Stream& stream, Blas& blas);
std::unique_ptr<SequenceOps> make_sequence_ops(Stream& stream);
std::unique_ptr<TaskOps> make_task_ops(Stream& stream);
std::unique_ptr<CodecOps> make_codec_ops(Stream& stream, VectorOps& vectors);
std::unique_ptr<ChainOps> make_chain_ops(Stream& stream);
std::unique_ptr<MatrixOps> make_matrix_ops(Stream& stream, Blas& blas);
std::unique_ptr<EmbeddingOps> make_embedding_ops(Stream& stream);
std::unique_ptr<RobustOps> make_robust_ops(Stream& stream, VectorOps& vectors);
std::unique_ptr<SecureOps> make_secure_ops(Stream& stream);

// The operations that have a file of their own. The backend's interface says what each does.

void upload(Stream& stream, std::span<const std::byte> from, Rows<std::byte> to);

void spread_bias(Stream& stream, ConstBatch bias, Batch values);
void sum_columns(Stream& stream, ConstBatch values, Batch sums);
void moments(Stream& stream, const Normalization& shape, ConstBatch input, Batch statistics);
void normalize(Stream& stream, const Normalization& shape, ConstBatch input, ConstBatch statistics, ConstBatch weights,
               ConstBatch bias, Batch output);
void normalize_backward(Stream& stream, const Normalization& shape, ConstBatch statistics, const Backward& pass);

std::size_t convolution_workspace(const Convolution& shape);
/// Adds to `output` if `adds`.
void convolve(Stream& stream, Blas& blas, const Convolution& shape, ConstBatch input, ConstBatch weights, Batch output,
              bool adds, Workspace workspace);
/// Without the bias.
void convolve_backward(Stream& stream, Blas& blas, const Convolution& shape, const Backward& pass);

std::size_t attention_workspace(const Attention& shape);
void attend(Stream& stream, const Attention& shape, ConstBatch input, Batch output);
void attend_backward(Stream& stream, const Attention& shape, const Backward& pass);

void pack_signs(Stream& stream, ConstBatch values, bool scaled, const Packets& packets);
void pack_signs_with_feedback(Stream& stream, const Update& update, bool scaled, const Packets& packets);

std::size_t largest_workspace(std::size_t values);
void pack_largest(Stream& stream, ConstBatch values, std::size_t k, const Packets& packets, Workspace workspace);
/// The most of all senders together that the next takes.
constexpr std::size_t few_tiles = 256;
/// Several blocks of threads share each tile.
void pack_largest_in_few_tiles(Stream& stream, ConstBatch values, std::size_t tile, std::size_t k,
                               const Packets& packets);

void pack_dithered(Stream& stream, ConstBatch values, const Dithering& dithering, const RandomStream& random,
                   const Packets& packets);
void add_dithered(Stream& stream, const Packets& packets, const Dithering& dithering, const Target& target);

}  // namespace gradwire::gpu
