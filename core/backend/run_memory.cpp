#include "core/backend/run_memory.h"

#include <limits>

namespace gradwire {

Packets RunMemory::packets(std::size_t count, std::size_t capacity, std::size_t tensor, std::size_t values) {
    Rows<std::byte> bytes = scratch<std::byte>(count, Backend::alignment + capacity);
    bytes = bytes.columns(Backend::alignment - sizeof(PacketHeader), sizeof(PacketHeader) + capacity);
    return {bytes, static_cast<std::uint32_t>(tensor), static_cast<std::uint32_t>(values)};
}

bool RunMemory::count(std::size_t bytes, Site site) {
    const std::size_t counted = std::min(bytes, std::numeric_limits<std::size_t>::max() - bytes_);
    bytes_ += counted;
    bytes_at_.at(static_cast<std::size_t>(site)) += counted;
    return mode_ == Mode::allocate;
}

std::byte* RunMemory::take(std::size_t bytes, Site site) {
    if (!count(bytes, site)) {
        return nullptr;
    }
    if (site == Site::device) {
        return allocations_.emplace_back(backend_.allocate(bytes)).get();
    }
    return allocations_.emplace_back(site == Site::pinned ? backend_.allocate_pinned(bytes) : allocate_on_host(bytes))
        .get();
}

const std::byte* RunMemory::share(std::span<const std::byte> bytes) {
    return count(bytes.size()) ? constants_.emplace_back(backend_.share(bytes)).get() : nullptr;
}

}  // namespace gradwire
