#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>

#include "core/base/support/arithmetic.h"
#include "tests/stand_in/device.h"

namespace stand_in {
namespace {

constexpr std::size_t region_bytes = std::size_t{16} << 30U;
constexpr std::size_t page = 4096;
/// cudaMalloc's alignment, and the least width of the fence on either side of a block.
constexpr std::size_t fence = 256;
constexpr unsigned char poison = 0xFF;

struct Memory {
    unsigned char* region = static_cast<unsigned char*>(
        mmap(nullptr, region_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    std::map<const unsigned char*, std::size_t> blocks;
    std::size_t allocated = 0;
    int accesses = 0;

    // Protecting takes time for every page in use.
    Memory() { madvise(region, region_bytes, MADV_HUGEPAGE); }
};

Memory& memory() {
    static Memory instance;
    return instance;
}

bool is_poison(const unsigned char* begin) {
    return std::all_of(begin, begin + fence, [](unsigned char byte) { return byte == poison; });
}

/// Empty if the host has no such page.
std::optional<bool> is_host_page_resident(const void* pointer) {
    const auto* byte = static_cast<const unsigned char*>(pointer);
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    unsigned char state = 0;
    if (address < page || address - reinterpret_cast<std::uintptr_t>(memory().region) < region_bytes ||
        mincore(const_cast<unsigned char*>(byte - (address % page)), 1, &state) != 0) {
        return std::nullopt;
    }
    return (state & 1U) != 0;
}

}  // namespace

DeviceAccess::DeviceAccess() {
    if (memory().accesses++ == 0) {
        mprotect(memory().region, region_bytes, PROT_READ | PROT_WRITE);
    }
}

DeviceAccess::~DeviceAccess() {
    if (--memory().accesses == 0) {
        mprotect(memory().region, region_bytes, PROT_NONE);
    }
}

std::size_t allocated_bytes() { return memory().allocated; }

void* allocate(std::size_t bytes) {
    Memory& state = memory();
    if (state.allocated + bytes > controls().memory_bytes) {
        return nullptr;
    }
    std::size_t offset = fence;
    if (!state.blocks.empty()) {
        const auto& [last, size] = *state.blocks.rbegin();
        offset = gradwire::round_up(static_cast<std::size_t>(last - state.region) + size + (2 * fence), fence);
    }
    if (offset + bytes + fence > region_bytes) {
        return nullptr;
    }
    const DeviceAccess access;
    std::memset(state.region + offset - fence, poison, bytes + (2 * fence));
    state.blocks[state.region + offset] = bytes;
    state.allocated += bytes;
    return state.region + offset;
}

bool release(void* block) {
    auto* begin = static_cast<unsigned char*>(block);
    const auto entry = memory().blocks.extract(begin);
    if (!entry) {
        return false;
    }
    const DeviceAccess access;
    if (!is_poison(begin - fence) || !is_poison(begin + entry.mapped())) {
        report_fault("something wrote outside an allocation");
    }
    std::memset(begin, poison, entry.mapped());

    memory().allocated -= entry.mapped();
    return true;
}

bool is_on_host(const void* pointer) { return is_host_page_resident(pointer).has_value(); }

bool is_touched_on_host(const void* pointer) { return is_host_page_resident(pointer).value_or(false); }

bool is_allocated(const void* begin, std::size_t bytes) {
    const auto* first = static_cast<const unsigned char*>(begin);
    auto block = memory().blocks.upper_bound(first);
    if (block == memory().blocks.begin()) {
        return false;
    }
    --block;
    return first + bytes <= block->first + block->second;
}

}  // namespace stand_in
