#pragma once

#include <algorithm>
#include <cmath>

#include "core/methods/codecs/codec.h"

namespace gradwire {

inline Option sparsity_option() {
    return Option::amount("k", 0.01,
                          "How many values of each tensor, or tile, to send: at least one, and at most all.");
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
