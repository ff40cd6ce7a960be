#include "core/round/ranks/message.h"

#include <stdexcept>
#include <thread>

#include "core/base/support/stopwatch.h"

namespace gradwire {

std::span<std::byte> Message::extend(std::size_t bytes) {
    if (bytes_.size() + bytes > bytes_.capacity()) {  // A small tensor after a large one should not move that.
        bytes_.reserve(2 * (bytes_.size() + bytes));
    }
    bytes_.resize(bytes_.size() + bytes);
    return std::span(bytes_).last(bytes);
}

std::span<std::byte> Message::next(std::size_t bytes) {
    if (bytes > bytes_.size() - taken_) {
        throw std::runtime_error("a message from another rank is shorter than it should be.");
    }
    return std::span(bytes_).subspan(std::exchange(taken_, taken_ + bytes), bytes);
}

void Message::put_packets(Backend& backend, const Packets& packets) {
    for (std::size_t row = 0; row < packets.count(); ++row) {
        PacketHeader header{};
        backend.download_bytes(packets.bytes[row], std::as_writable_bytes(std::span(&header, 1)));
        put_rows(backend, packets.bytes.row(row).columns(0, sizeof header + header.payload_bytes));
    }
}

void Message::take_packets(Backend& backend, const Packets& packets) {
    for (std::size_t row = 0; row < packets.count(); ++row) {
        const auto header = take<PacketHeader>();
        if (!fits(header, next(header.payload_bytes), packets)) {
            throw std::runtime_error("a packet from another rank does not fit its tensor.");
        }
        taken_ -= sizeof header + header.payload_bytes;
        take_rows(backend, packets.bytes.row(row).columns(0, sizeof header + header.payload_bytes));
    }
}

void wait_until(Ranks& ranks, FunctionRef<bool()> is_done) {
    for (const Stopwatch waited; ranks.progress(), !is_done();) {
        if (const double seconds = waited.seconds(); seconds < 2e-3) {
            std::this_thread::yield();
        } else {  // Oversleeping then adds a few percent to a wait at most.
            std::this_thread::sleep_for(std::chrono::duration<double>(std::min(seconds / 50, 5e-4)));
        }
    }
}

void send(Ranks& ranks, std::size_t first, std::size_t end, const Message& message) {
    for (std::size_t to = first; to < end; ++to) {
        ranks.post(to, message.bytes());
    }
    wait_until(ranks, [&] { return !ranks.has_unsent(); });
}

Message receive(Ranks& ranks, std::size_t from) {
    std::optional<Ranks::Bytes> bytes;
    wait_until(ranks, [&] { return (bytes = ranks.take(from)).has_value(); });
    return Message(std::move(bytes).value_or(Ranks::Bytes()));
}

}  // namespace gradwire
