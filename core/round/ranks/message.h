#pragma once

#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "core/backend/backend.h"
#include "core/round/ranks/ranks.h"

namespace gradwire {

/// Values on their way to another rank, which takes them in the order in which they were put. All ranks are the same
/// build, so plain values travel as they lie in memory.
class Message {
public:
    Message() = default;
    explicit Message(Ranks::Bytes bytes) : bytes_(std::move(bytes)) {}

    template <class... Values>
    static Message of(const Values&... values) {
        Message message;
        (message.put(values), ...);
        return message;
    }

    [[nodiscard]] std::size_t size() const { return bytes_.size(); }
    [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

    /// A plain value, or a string, vector or map of such.
    template <class T>
    void put(const T& value) {
        if constexpr (requires { value.second; }) {
            put(value.first);
            put(value.second);
        } else if constexpr (requires { value.size(); }) {
            put(value.size());
            for (const auto& item : value) {
                put(item);
            }
        } else {
            static_assert(std::is_trivially_copyable_v<T>);
            std::memcpy(extend(sizeof value).data(), &value, sizeof value);
        }
    }

    template <class T>
    T take() {
        if constexpr (requires(T pair) { pair.second; }) {
            return T{take<std::remove_const_t<typename T::first_type>>(), take<typename T::second_type>()};
        } else if constexpr (requires(T items) { items.size(); }) {
            T items;
            for (auto left = take<std::size_t>(); left != 0; --left) {
                items.insert(items.end(), take<typename T::value_type>());
            }
            return items;
        } else {
            T value{};
            std::memcpy(&value, next(sizeof value).data(), sizeof value);
            return value;
        }
    }

    /// Room for that many further bytes.
    std::span<std::byte> extend(std::size_t bytes);
    /// Takes that many bytes, which stay in the message.
    std::span<std::byte> next(std::size_t bytes);

    /// Rows of a backend's memory, without their gaps.
    template <class T>
    void put_rows(Backend& backend, Rows<T> rows) {
        for (std::size_t row = 0; row < rows.count && rows.length != 0; ++row) {
            backend.download_bytes(reinterpret_cast<const std::byte*>(rows[row]), extend(rows.length * sizeof(T)));
        }
    }
    template <class T>
    void take_rows(Backend& backend, Rows<T> rows) {
        for (std::size_t row = 0; row < rows.count && rows.length != 0; ++row) {
            backend.upload_bytes(next(rows.length * sizeof(T)), reinterpret_cast<std::byte*>(rows[row]));
        }
    }

    /// Packets as they are: each header, and as much payload as it claims.
    void put_packets(Backend& backend, const Packets& packets);
    void take_packets(Backend& backend, const Packets& packets);

private:
    Ranks::Bytes bytes_;
    std::size_t taken_ = 0;
};

/// To the ranks `first` … `end` − 1. It returns when the message is on its way, and may receive meanwhile.
void send(Ranks& ranks, std::size_t first, std::size_t end, const Message& message);
inline void send(Ranks& ranks, std::size_t to, const Message& message) { send(ranks, to, to + 1, message); }
Message receive(Ranks& ranks, std::size_t from);

/// Keeps messages moving until `is_done`, without taking a core from a rank that shares it.
void wait_until(Ranks& ranks, FunctionRef<bool()> is_done);

// packet_check.cpp
/// Whether a packet from elsewhere can take a place among `packets`, and be decoded there without leaving its tensor.
bool fits(const PacketHeader& header, std::span<const std::byte> payload, const Packets& packets);

}  // namespace gradwire
