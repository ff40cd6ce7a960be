#pragma once

#include "core/methods/codecs/codec.h"

namespace gradwire {

/// The codecs for aggregation.scheme. `options` is the [aggregation] table, and the tensor is the whole model.
std::unique_ptr<Codec> make_matrix_mask(const CodecContext& context, std::size_t senders);
std::unique_ptr<Codec> make_secure_aggregation(const CodecContext& context, std::size_t senders);

/// How batch norm's statistics travel: uncompressed, and under secure aggregation masked but never clipped.
Settings statistics_settings(Settings settings);

}  // namespace gradwire
