#include "core/backend/run_memory.h"

#include <atomic>
#include <limits>

namespace gradwire {

void RunMemory::limit_slots_for(std::size_t weights) {
    constexpr std::size_t weights_in_progress = 40'000'000;
    if (!backend_.is_gpu()) {
        most_slots_ = std::max<std::size_t>(weights_in_progress / std::max<std::size_t>(weights, 1), 4);
    }
}

std::size_t RunMemory::slot_count(std::size_t workers) const {
    return std::min(backend_.slot_count(workers), most_slots_);
}

void RunMemory::for_each_group(std::size_t workers, FunctionRef<void(Group)> work) const {
    if (backend_.slot_count(workers) <= most_slots_) {
        backend_.for_each_group(workers, work);
        return;
    }
    std::atomic<std::size_t> taken = 0;
    backend_.for_each_group(most_slots_, [&](Group slots) {
        for (std::size_t first = taken.fetch_add(slots.count); first < workers; first = taken.fetch_add(slots.count)) {
            work({first, std::min(slots.count, workers - first), slots.slot});
        }
    });
}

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
