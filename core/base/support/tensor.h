#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/base/support/arithmetic.h"

namespace gradwire {

using Shape = std::vector<std::size_t>;

/// Saturates, so that an absurd shape still fails a limit.
inline std::size_t element_count(const Shape& shape) {
    std::size_t count = 1;
    for (const std::size_t side : shape) {
        count = saturating_product(count, side);
    }
    return count;
}

/// A packet's header counts its bytes in 32 bits, and top-k may need 8 for each value.
inline constexpr std::size_t most_parameters = 500'000'000;

/// One named part of a model's flat vector of weights.
struct Tensor {
    std::string name;
    Shape shape;
    std::size_t offset = 0;
    bool is_outermost = false;  ///< Of an embedding, or of the layer that gives the model's answers.

    [[nodiscard]] std::size_t length() const { return element_count(shape); }
};

inline std::size_t total_length(const std::vector<Tensor>& tensors) {
    return tensors.empty() ? 0 : tensors.back().offset + tensors.back().length();
}

/// A tensor's values in host memory, in C order.
struct NamedArray {
    std::string name;
    Shape shape;
    std::vector<float> values;
};

}  // namespace gradwire
