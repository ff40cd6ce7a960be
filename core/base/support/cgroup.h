#pragma once

#include <cstddef>
#include <optional>

#include "core/base/support/files.h"

namespace gradwire {

/// The tightest limit that a container, systemd or Slurm has put on this process's memory. `root` holds proc and sys.
std::optional<std::size_t> cgroup_memory_limit(const Path& root = "/");

}  // namespace gradwire
