#pragma once

#include "core/methods/codecs/codec.h"

/// Codecs that are made of others: tiles and their transform, then a selector, then coders of its positions and values.
namespace gradwire {

/// The packets of a selector: some words that say where, and then the chosen values as floats.
struct Selection {
    Format format;
    PositionCode positions;
    std::size_t values;
};

/// The selector's positions travel by their code, and its values through the codec of the `values` table.
std::unique_ptr<Codec> with_coders(const CodecContext& context, std::unique_ptr<Codec> selector,
                                   const Selection& selection);

/// A tensor as the matrix (first side, the rest), cut into equal pieces whose sides are the largest divisors up to
/// `most`.
struct Tiling {
    Tiling(const Tensor& tensor, std::size_t most);

    [[nodiscard]] std::size_t size() const { return height * width; }

    std::size_t rows;
    std::size_t columns;
    std::size_t height;
    std::size_t width;
};

/// `inner` sees one tile after another, or with `transforms` their DCT coefficients.
std::unique_ptr<Codec> in_tiles(const CodecContext& context, const Tiling& tiling, bool transforms,
                                std::unique_ptr<Codec> inner);

inline Option sparsity_option() {
    return Option::amount("k", 0.01, "How many values of each tensor to send: at least one, and at most all.");
}

/// k = max(1, ⌊fraction·n⌋), or the count given, and never more than n.
inline std::size_t values_to_send(const CodecContext& context, std::size_t among) {
    const Value& k = context.options.value("k");
    const auto length = static_cast<double>(among);
    // In binary, 0.29·100 falls just short of 29.
    const double wanted = k.as<double>() != nullptr ? std::floor(k.number() * length * (1 + 1e-14)) : k.number();
    return static_cast<std::size_t>(std::min(std::max(wanted, 1.0), length));
}

/// Touching `k` scattered values moves a cache line of 16 floats for each.
inline Work scattered(std::size_t k) { return passes(16, k); }

}  // namespace gradwire
