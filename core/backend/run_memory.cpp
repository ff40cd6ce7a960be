#include "core/backend/run_memory.h"

#include <algorithm>
#include <limits>

namespace gradwire {

Packets RunMemory::packets(std::size_t count, std::size_t capacity, std::size_t tensor, std::size_t values) {
    Rows<std::byte> bytes = scratch<std::byte>(count, Backend::alignment + capacity);
    bytes = bytes.columns(Backend::alignment - sizeof(PacketHeader), sizeof(PacketHeader) + capacity);
    return {bytes, static_cast<std::uint32_t>(tensor), static_cast<std::uint32_t>(values)};
}

std::byte* RunMemory::take(std::size_t bytes) {
    bytes_ += std::min(bytes, std::numeric_limits<std::size_t>::max() - bytes_);
    return mode_ == Mode::count_only ? nullptr : allocations_.emplace_back(backend_.allocate(bytes)).get();
}

}  // namespace gradwire
