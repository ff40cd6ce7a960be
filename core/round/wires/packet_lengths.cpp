#include "core/round/wires/packet_lengths.h"

#include <utility>

namespace gradwire {
namespace {

/// Where evaluations lie further apart, a GPU is waited for once in so many rounds.
constexpr std::size_t most_rounds_held = 256;

}  // namespace

PacketLengths::PacketLengths(RunMemory& memory, std::size_t sums_per_round)
    : backend_(memory.backend()),
      counted_(memory.scratch<std::uint64_t>(1, sums_per_round * (backend_.is_gpu() ? most_rounds_held : 1))) {}

void PacketLengths::open(std::size_t count) {
    if (sums_.size() + count > counted_.length) {
        deliver();
    }
    requests_.emplace_back(Group{sums_.size(), count}, nullptr);
    sums_.resize(sums_.size() + count);
}

void PacketLengths::add(const std::vector<Channel>& channels, Group sums) {
    const std::size_t first = requests_.back().first.first + sums.first;
    std::size_t fixed = 0;
    for (const Channel& channel : channels) {
        fixed += channel.room();
        if (channel.traits.varies) {
            backend_.codecs().count_bytes(channel.headers.rows(0, sums.count), counted_.columns(first, sums.count));
            fixed -= sizeof(PacketHeader) + channel.traits.capacity;
            varies_ = true;
        }
    }
    for (double& sum : std::span(sums_).subspan(first, sums.count)) {
        sum += static_cast<double>(fixed);
    }
}

void PacketLengths::close(Use use) {
    requests_.back().second = std::move(use);
    if (!varies_ || !backend_.is_gpu()) {
        deliver();
    }
}

void PacketLengths::deliver() {
    if (std::exchange(varies_, false)) {
        known_.resize(std::max(known_.size(), sums_.size()));
        for (std::size_t i = 0; const std::uint64_t bytes : backend_.download(counted_.columns(0, sums_.size()))) {
            sums_[i] += static_cast<double>(bytes - std::exchange(known_[i], bytes));
            ++i;
        }
    }
    for (const auto& [own, use] : requests_) {
        use(std::span(sums_).subspan(own.first, own.count));
    }
    requests_.clear();
    sums_.clear();
}

}  // namespace gradwire
