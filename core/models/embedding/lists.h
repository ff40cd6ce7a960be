#pragma once

#include <algorithm>
#include <stdexcept>

#include "core/backend/run_memory.h"

namespace gradwire {

using List = std::vector<std::uint32_t>;

/// A position in a list. The limits on a round keep it within 32 bits.
inline std::uint32_t position(std::size_t index) { return static_cast<std::uint32_t>(index); }

/// Takes a round's lists from the host to the backend in one copy.
class ListBuffer {
public:
    /// `capacity` counts values of 4 bytes.
    ListBuffer(RunMemory& memory, std::size_t capacity)
        : backend_(memory.backend()), on_backend_(memory.scratch<std::uint32_t>(1, capacity)) {
        memory.expect(3 * capacity * sizeof(std::uint32_t));  // The lists, their pending copy, and sorting.
    }

    /// The list as operations will see it after send(), and until the next.
    template <class T>
        requires(sizeof(T) == 4)
    Rows<const T> add(const std::vector<T>& list) {
        const std::size_t first = pending_.size() / 4;
        if (first + list.size() > on_backend_.length) {
            throw std::logic_error("a round has longer lists than there is room for.");
        }
        const std::span<const std::byte> bytes = std::as_bytes(std::span(list));
        pending_.insert(pending_.end(), bytes.begin(), bytes.end());
        return {reinterpret_cast<const T*>(on_backend_.data + first), 1, list.size(), list.size()};
    }

    void send() {
        backend_.upload_bytes(pending_, reinterpret_cast<std::byte*>(on_backend_.data));
        clear();
    }
    void clear() { pending_.clear(); }

    /// For a list that travels alone.
    Indices send(const List& list) {
        const Indices sent = add(list);
        send();
        return sent;
    }

private:
    Backend& backend_;
    Rows<std::uint32_t> on_backend_;
    std::vector<std::byte> pending_;
};

/// The positions of some keys, sorted by key and then by position.
class KeyOrder {
public:
    /// The keys lie below `bound`. It takes time in proportion to their number, whatever the bound.
    void sort(const List& keys, std::size_t bound);

    [[nodiscard]] std::size_t size() const { return pairs_.size(); }
    [[nodiscard]] std::uint32_t key(std::size_t rank) const { return static_cast<std::uint32_t>(pairs_[rank] >> 32U); }
    [[nodiscard]] std::uint32_t at(std::size_t rank) const { return static_cast<std::uint32_t>(pairs_[rank]); }

    /// list[at(rank)] for every rank.
    template <class T>
    [[nodiscard]] std::vector<T> arranged(const std::vector<T>& list) const {
        std::vector<T> sorted(size());
        std::ranges::transform(pairs_, sorted.begin(),
                               [&](std::uint64_t pair) { return list[static_cast<std::uint32_t>(pair)]; });
        return sorted;
    }
    void positions(List& into) const;

private:
    std::vector<std::uint64_t> pairs_;
    std::vector<std::uint64_t> spare_;
};

/// For each key from 0 to `bound`, how many of the keys are smaller.
List begins_of(const List& keys, std::size_t bound);

}  // namespace gradwire
