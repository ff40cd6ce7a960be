#pragma once

#include <sys/mman.h>
#include <cstddef>
#include <memory>
#include <optional>

#include "core/base/support/files.h"

namespace gradwire {

/// The tightest limit that a container, systemd or Slurm has put on this process's memory. `root` holds proc and sys.
std::optional<std::size_t> cgroup_memory_limit(const Path& root = "/");

inline constexpr std::size_t huge_page = std::size_t{2} << 20U;

/// For untouched memory that rounds stream through or pick from, which would overflow the TLB.
inline void ask_for_huge_pages(void* block, std::size_t bytes) {
    if (std::align(huge_page, huge_page, block, bytes) != nullptr) {
        madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
    }
}

}  // namespace gradwire
