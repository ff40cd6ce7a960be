#pragma once

#include <vector>

#include "core/backend/backend.h"

namespace gradwire {

/// Matrix masking with each direction folded into one matrix. A block g of m values is sent as y = g·encoder + offset,
/// and a sum of blocks comes back as y·decoder.
struct MaskMatrices {
    struct Rules {
        std::size_t size;  ///< m
        bool is_orthogonal;
        bool is_double;  ///< Else the factors are rounded to float32 before they are folded.
    };

    MaskMatrices(Backend& backend, const Rules& rules, const RandomStream& random);

    std::vector<double> encoder;   ///< [m, 3m]
    std::vector<double> decoder;   ///< [3m, m]
    std::vector<double> mixing;    ///< A
    std::vector<double> spectrum;  ///< Its singular values, falling.
    double condition = 0;
};

/// The scheme's random numbers are uniform on (0, this).
constexpr float mask_scale = 0.001F;

}  // namespace gradwire
