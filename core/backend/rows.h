#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "core/base/support/portable.h"

namespace gradwire {

/// A view of [count, length] values in a backend's memory, usually one row per worker. Only the backend may
/// dereference it. An empty view stands for an optional argument that was left out.
template <class T>
struct Rows {
    T* data = nullptr;
    std::size_t count = 0;
    std::size_t length = 0;
    std::size_t stride = 0;  ///< Values from one row to the next; 0 when all rows are the same one.

    GRADWIRE_PORTABLE T* operator[](std::size_t row) const { return data + (row * stride); }
    GRADWIRE_PORTABLE explicit operator bool() const { return data != nullptr; }
    template <std::same_as<const T> Const>
    GRADWIRE_PORTABLE operator Rows<Const>() const {
        return {data, count, length, stride};
    }

    [[nodiscard]] GRADWIRE_PORTABLE Rows rows(std::size_t first, std::size_t how_many) const {
        return data == nullptr ? Rows{} : Rows{(*this)[first], how_many, length, stride};
    }
    [[nodiscard]] GRADWIRE_PORTABLE Rows row(std::size_t index) const { return rows(index, 1); }
    [[nodiscard]] GRADWIRE_PORTABLE Rows columns(std::size_t first, std::size_t how_many) const {
        return data == nullptr ? Rows{} : Rows{data + first, count, how_many, stride};
    }
    /// The first row, seen by `how_many` workers.
    [[nodiscard]] GRADWIRE_PORTABLE Rows repeated(std::size_t how_many) const { return {data, how_many, length, 0}; }
    /// The values from the first on, as rows without gaps.
    [[nodiscard]] Rows reshaped(std::size_t new_count, std::size_t new_length) const {
        return {data, new_count, new_length, new_length};
    }
    /// Rows without gaps as one.
    [[nodiscard]] Rows flat() const { return reshaped(1, count * length); }
    /// Every `step`-th row.
    [[nodiscard]] Rows every(std::size_t step) const { return {data, count / step, length, stride * step}; }
    /// The first row, cut into `how_many` rows.
    [[nodiscard]] GRADWIRE_PORTABLE Rows split(std::size_t how_many) const {
        return {data, how_many, length / how_many, length / how_many};
    }
};

using Batch = Rows<float>;
using ConstBatch = Rows<const float>;
using Workspace = Rows<std::byte>;

/// Workers `first` … `first + count − 1`, which one call handles together. They may use the rows from `slot` on of
/// any scratch buffer that has RunMemory::slot_count() rows.
struct Group {
    std::size_t first = 0;
    std::size_t count = 1;
    std::size_t slot = 0;

    [[nodiscard]] bool holds(std::size_t index) const { return index >= first && index - first < count; }

    /// Their rows of a buffer with one row per worker.
    template <class View>
    [[nodiscard]] View own(const View& all) const {
        return all.rows(first, count);
    }
    /// Their rows of a buffer with one row per slot.
    template <class View>
    [[nodiscard]] View borrow(const View& scratch) const {
        return scratch.rows(slot, count);
    }
};

/// Where decoded or summed rows go.
struct Target {
    Batch rows;
    float weight = 1;
    bool sums = false;
    /// Zeros, [1, length]. With this room, a codec that chooses values gives each the mean over those who sent it.
    Rows<std::uint32_t> senders;

    /// into = weight·Σ inputs. The inputs are added in order and scaled last, so that a tied vote is exactly 0.
    static Target sum(Batch into, float weight = 1) { return {into, weight, true}; }
    static Target mean(Batch into, std::size_t inputs) { return sum(into, 1.0F / static_cast<float>(inputs)); }
    /// into[i] += weight·input[i].
    static Target add(Batch into, float weight) { return {into, weight, false}; }
};

}  // namespace gradwire
