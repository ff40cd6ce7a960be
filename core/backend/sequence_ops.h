#pragma once

#include <cstdint>

#include "core/backend/layer_ops.h"

namespace gradwire {

/// A text as little-endian whole numbers of `width` bytes each.
struct Tokens {
    Rows<const std::byte> bytes;
    std::uint32_t width = 1;
    Rows<const std::uint32_t> meanings;  ///< If given, [1, 256]: the token that each byte stands for.

    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t at(std::size_t place) const {
        std::uint32_t number = 0;
        for (std::uint32_t byte = 0; byte < width && byte < 4; ++byte) {
            number |= static_cast<std::uint32_t>(bytes[0][(place * width) + byte]) << (8 * byte);
        }
        return meanings ? meanings[0][number] : number;
    }
};

/// Between layers a token is a float, which holds whole numbers up to this.
inline constexpr std::size_t most_tokens = std::size_t{1} << 24U;

/// A token's values are its row of the table plus its position's row, each of `width`.
struct TokenEmbedding {
    std::size_t context = 1;
    std::size_t width = 1;
    ConstBatch tokens;
};

/// Each run of `width` values is normalized on its own. Its mean and 1/deviation are kept in `moments`.
struct LayerNorm {
    std::size_t width = 1;
    float epsilon = 1e-5F;
    Batch moments;
};

/// Causal attention. A token's input is its queries, its keys and its values, each [heads, head_width].
struct Attention {
    std::size_t examples = 0;
    std::size_t context = 1;
    std::size_t heads = 1;
    std::size_t head_width = 1;

    [[nodiscard]] GRADWIRE_PORTABLE std::size_t width() const { return heads * head_width; }
    [[nodiscard]] GRADWIRE_PORTABLE float scale() const { return 1 / portable::sqrt(static_cast<float>(head_width)); }
};

/// The layers of a transformer. As in LayerOps, each row of a batch holds one worker's examples.
class SequenceOps {
public:
    virtual ~SequenceOps() = default;

    /// From each start on: `context` tokens, and as their labels the token after each.
    virtual void load_windows(const Tokens& text, Rows<const std::uint32_t> starts, std::size_t context, Batch tokens,
                              Rows<std::int32_t> labels) = 0;

    virtual void embed(const TokenEmbedding& shape, ConstBatch table, ConstBatch positions, Batch output) = 0;
    /// It adds to the table's gradient, which other layers may share, and overwrites that of the positions.
    virtual void embed_backward(const TokenEmbedding& shape, ConstBatch output_gradient, Batch table_gradient,
                                Batch position_gradient) = 0;

    /// The bias may be empty.
    virtual void layer_norm(const LayerNorm& shape, ConstBatch input, ConstBatch weights, ConstBatch bias,
                            Batch output) = 0;
    /// In this and the next, the input's gradient may take the place of the output's.
    virtual void layer_norm_backward(const LayerNorm& shape, const Backward& pass) = 0;

    virtual void gelu_backward(ConstBatch input, ConstBatch output_gradient, Batch input_gradient) = 0;
    /// x·Φ(x)
    virtual void gelu(ConstBatch input, Batch output) = 0;

    /// Bytes per row, for either pass.
    [[nodiscard]] virtual std::size_t attention_workspace(const Attention& shape) const = 0;
    virtual void attend(const Attention& shape, ConstBatch input, Batch output, Workspace workspace) = 0;
    /// It works the weights of attention out again, so that memory does not grow with the square of the context.
    virtual void attend_backward(const Attention& shape, const Backward& pass) = 0;
};

}  // namespace gradwire
