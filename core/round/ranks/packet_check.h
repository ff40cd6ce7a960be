#pragma once

#include <span>

#include "core/backend/packets.h"

namespace gradwire {

/// Whether a packet from elsewhere can take a place among `packets`, and be decoded there without leaving its tensor.
bool fits(const PacketHeader& header, std::span<const std::byte> payload, const Packets& packets);

}  // namespace gradwire
