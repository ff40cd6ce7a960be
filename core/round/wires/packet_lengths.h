#pragma once

#include <functional>

#include "core/methods/link/channel.h"

namespace gradwire {

/// Sums of packets' lengths, for work on the host that need not be done at once. A GPU adds up the lengths that vary
/// in its own memory, and those of many tensors and rounds come back in one copy.
class PacketLengths {
public:
    using Use = std::function<void(std::span<const double> sums)>;

    /// A round may ask for that many sums.
    PacketLengths(RunMemory& memory, std::size_t sums_per_round);

    /// Begins a request for `count` sums, all 0.
    void open(std::size_t count);
    /// Adds the length of each of the first senders' packets to one of these sums.
    void add(const std::vector<Channel>& channels, Group sums);
    /// Ends the request. Uses are called in their order, and at once unless that would make the host wait.
    void close(Use use);
    /// Calls all uses that are left.
    void deliver();

private:
    Backend& backend_;
    Rows<std::uint64_t> counted_;       // [1, sums]: what the varying packets' headers say. It is never cleared,
    std::vector<std::uint64_t> known_;  // so this much of it belongs to earlier requests.
    std::vector<double> sums_;
    std::vector<std::pair<Group, Use>> requests_;
    bool varies_ = false;
};

}  // namespace gradwire
