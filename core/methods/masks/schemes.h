#pragma once

#include "core/methods/codecs/codec.h"

namespace gradwire {

inline bool is_masked(const Settings& settings) {
    return settings.has("aggregation.scheme") && !settings.is("aggregation.scheme", "plain");
}

/// The [aggregation] table, with what a scheme must know of the rest.
Settings mask_options(const Settings& settings);

/// The codecs for aggregation.scheme. `options` are those, and the tensor is the whole model.
std::unique_ptr<Codec> make_matrix_mask(const CodecContext& context, std::size_t senders);
std::unique_ptr<Codec> make_secure_aggregation(const CodecContext& context, std::size_t senders);

/// How batch norm's statistics travel: uncompressed, and under secure aggregation masked but never clipped.
Settings statistics_settings(Settings settings);

// mask_matrices.cpp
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
