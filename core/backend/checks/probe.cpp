#include "core/backend/checks/probe.h"

namespace gradwire::checks {

Batch Probe::floats(std::size_t count, std::size_t length, const std::function<float(float, std::size_t)>& shape) {
    const RandomStream random{.seed = buffers_.size()};
    std::vector<float> values(count * length);
    std::array<std::uint32_t, 4> words{};
    for (std::size_t i = 0; i < values.size(); ++i) {
        words = i % 4 == 0 ? random.block(static_cast<std::uint32_t>(i / 4)) : words;
        const float value = (2 * RandomStream::unit_interval(words[i % 4])) - 1;
        values[i] = shape ? shape(value, i) : value;
    }
    return holding(count, values);
}

Packets Probe::packets(std::size_t count, std::size_t values, std::size_t capacity, bool exact) {
    const std::size_t stride = round_up(sizeof(PacketHeader) + capacity + guard, sizeof(PacketHeader));
    std::byte* bytes =
        add(std::vector(count * stride, std::byte{77}), exact ? Buffer::Kind::exact : Buffer::Kind::ignored);
    return {{bytes, count, sizeof(PacketHeader) + capacity, stride}, 5, static_cast<std::uint32_t>(values)};
}

Workspace Probe::workspace(std::size_t count, std::size_t bytes) {
    const std::size_t stride = round_up(bytes, Backend::alignment);
    return {add(std::vector(count * stride, std::byte{0xFF}), Buffer::Kind::ignored), count, bytes, stride};
}

std::byte* Probe::add(std::span<const std::byte> content, Buffer::Kind kind) {
    buffers_.push_back({backend_.allocate(content.size()), content.size(), kind});
    backend_.upload_bytes(content, buffers_.back().memory.get());
    return buffers_.back().memory.get();
}

}  // namespace gradwire::checks
