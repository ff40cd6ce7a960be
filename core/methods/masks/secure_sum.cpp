#include "core/methods/masks/secure_sum.h"

namespace gradwire {
namespace {

/// Each survivor's own mask, and one for each pair of which only one survived.
std::size_t most_leftovers(std::size_t clients, std::size_t circle) { return clients * (circle + 1) / 2; }

}  // namespace

SecureSum::SecureSum(RunMemory& memory, std::size_t clients, std::size_t neighbours)
    : memory_(memory),
      masks_(memory.joined<MaskKey>(clients, neighbours + 1)),
      leftovers_(memory.joined<MaskKey>(1, most_leftovers(clients, neighbours + 1))),
      survivors_(memory.joined<std::uint32_t>(1, clients)) {
    memory.expect(KeyExchange::memory_bytes(clients, neighbours) + (masks_.count * masks_.length * sizeof(MaskKey)));
}

void SecureSum::open(const MaskGraph& graph, const RandomStream& random) {
    exchange_.reset();  // First, so that two never take memory at once.
    exchange_ = std::make_unique<KeyExchange>(graph, random, memory_);
    masks_ = masks_.reshaped(graph.clients(), graph.circle(0).size());
    std::vector<MaskKey> keys(masks_.count * masks_.length);
    for (std::size_t client = 0; client < masks_.count; ++client) {
        std::ranges::copy(exchange_->masks_of(client), &keys[client * masks_.length]);
    }
    memory_.backend().upload(keys, masks_);
}

Unmasking SecureSum::close(std::span<const Reporter> survivors) {
    const std::vector<std::size_t> places = transformed(survivors, &Reporter::place);
    const std::vector<MaskKey> keys = exchange_->leftover_masks(places);
    const Rows<std::uint32_t> senders = survivors_.columns(0, places.size());
    const Rows<MaskKey> leftovers = leftovers_.columns(0, keys.size());
    memory_.backend().upload(std::vector<std::uint32_t>(places.begin(), places.end()), senders);
    memory_.backend().upload(keys, leftovers);
    return {senders, leftovers};
}

}  // namespace gradwire
