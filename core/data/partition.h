#pragma once

#include <span>

#include "core/base/settings/settings.h"
#include "core/data/dataset.h"

namespace gradwire {

/// Each worker's examples. Every example is given out once, and a share may be empty.
using Shares = std::vector<std::vector<std::uint32_t>>;

/// Deals out `examples`, which are already in random order, as data.partition says.
Shares deal_shares(const Settings& settings, const Dataset& data, std::span<const std::uint32_t> examples,
                   std::uint64_t seed);

}  // namespace gradwire
