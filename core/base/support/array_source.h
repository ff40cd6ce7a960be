#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "core/base/support/tensor.h"

namespace gradwire {

/// A tensor that is read piece by piece, because a second copy of it might not fit into memory.
struct ArraySource {
    std::string name;
    Shape shape;
    /// The values from flat index `first` on.
    std::function<void(std::size_t first, std::span<float> into)> read;

    static ArraySource of(NamedArray array) {
        return {std::move(array.name), std::move(array.shape),
                [values = std::move(array.values)](std::size_t first, std::span<float> into) {
                    std::copy_n(values.data() + first, into.size(), into.begin());
                }};
    }

    [[nodiscard]] NamedArray whole() const {
        NamedArray array{name, shape, std::vector<float>(element_count(shape))};
        read(0, array.values);
        return array;
    }
};

}  // namespace gradwire
