#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "core/backend/backend.h"
#include "core/base/support/stop.h"

namespace gradwire {

/// Where a state is when the run's senders are dealt over several processes.
enum class Holding : std::uint8_t {
    alike,      ///< The leader has all of it.
    by_sender,  ///< Each has its own senders' rows.
    tally,      ///< It is the sum of what all have.
};

/// Owns every buffer of one run, and knows which of them make up its checkpoint.
///
/// The parts of a run take their buffers in their constructors and touch them only later. So building a run on
/// memory that only counts gives its exact size without allocating anything.
class RunMemory {
public:
    enum class Mode : std::uint8_t { allocate, count_only };

    struct State {
        std::string name;
        std::byte* data;
        std::size_t bytes;
        bool on_host = false;
        bool may_be_absent = false;  ///< It stays 0 if a checkpoint lacks it.
        Holding holding = Holding::alike;
        std::size_t rows = 1;
        /// For a tally: sum += more, value by value.
        void (*add)(std::span<const std::byte> more, std::span<std::byte> sum) = nullptr;
        /// Whose a row is, if the senders do not hold equal runs of them.
        std::function<std::size_t(std::size_t row)> sender_of;

        [[nodiscard]] Site site() const { return on_host ? Site::host : Site::device; }
    };

    explicit RunMemory(Backend& backend, Mode mode = Mode::allocate) : backend_(backend), mode_(mode) {}

    [[nodiscard]] Backend& backend() const { return backend_; }
    /// What may take long within a round asks this now and then.
    [[nodiscard]] Grace& grace() const { return *grace_; }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] std::size_t bytes(Site site) const { return bytes_at_.at(static_cast<std::size_t>(site)); }
    [[nodiscard]] const std::vector<State>& states() const { return states_; }

    /// A slot takes up to four copies of the weights. So a CPU has few of a large model's workers in progress, and its
    /// other threads help with their operations. Comes before any buffer is sized by slots.
    void limit_slots_for(std::size_t weights);
    /// Those of the backend, within that limit. The parts of a run use these.
    [[nodiscard]] std::size_t slot_count(std::size_t workers) const;
    void for_each_group(std::size_t workers, FunctionRef<void(Group)> work) const;

    /// Whoever holds a copy keeps the buffers alive.
    [[nodiscard]] const std::vector<Allocation>& allocations() const { return allocations_; }

    /// Zeroed rows whose content a resumed run can do without.
    template <class T = float>
    Rows<T> scratch(std::size_t count, std::size_t length) {
        const std::size_t stride = round_up(length, Backend::alignment / sizeof(T));
        return {reinterpret_cast<T*>(take(saturating_product(count, stride * sizeof(T)))), count, length, stride};
    }

    /// The same without gaps between the rows.
    template <class T = float>
    Rows<T> joined(std::size_t count, std::size_t length, Site site = Site::device) {
        return {reinterpret_cast<T*>(take(saturating_product(saturating_product(count, length), sizeof(T)), site)),
                count, length, length};
    }

    /// Counts host memory that its user takes for itself.
    void expect(std::size_t bytes) { bytes_ += std::min(bytes, ~bytes_); }

    /// Makes such rows part of the checkpoint.
    void keep(const std::string& name, Rows<std::byte> rows, Site site) {
        states_.push_back(
            {name, rows.data, rows.count * rows.stride, site != Site::device, false, Holding::alike, rows.count});
    }

    /// Zeroed rows that checkpoints save and restore under `name`.
    template <class T = float>
    Rows<T> state(const std::string& name, std::size_t count, std::size_t length, Holding holding = Holding::alike) {
        const Rows<T> rows = scratch<T>(count, length);
        states_.push_back({name, reinterpret_cast<std::byte*>(rows.data), count * rows.stride * sizeof(T), false, false,
                           holding, count, add_values<T>});
        return rows;
    }

    /// All but the first `count`, to say more about them.
    std::span<State> states_after(std::size_t count) { return std::span(states_).subspan(count); }

    /// Host values that checkpoints save and restore too. They must stay where they are.
    template <class T>
    void keep_on_host(const std::string& name, std::span<T> values, Holding holding = Holding::alike) {
        states_.push_back(
            {name, std::as_writable_bytes(values).data(), values.size_bytes(), true, false, holding, 1, add_values<T>});
    }

    /// One row of host values that outlive the run, such as its data.
    template <class T>
    Rows<const T> constant(const std::vector<T>& values) {
        return {reinterpret_cast<const T*>(share(std::as_bytes(std::span(values)))), 1, values.size(), 0};
    }

    /// The same for a mapped file, which takes memory only on a GPU.
    Rows<const std::byte> mapped(std::span<const std::byte> bytes) {
        return {backend_.is_gpu() ? share(bytes) : bytes.data(), 1, bytes.size(), 0};
    }

    /// Room for `count` packets of up to `capacity` payload bytes, placed so that each payload is aligned.
    Packets packets(std::size_t count, std::size_t capacity, std::size_t tensor, std::size_t values);

private:
    template <class T>
    static void add_values(std::span<const std::byte> more, std::span<std::byte> sum) {
        if constexpr (std::is_arithmetic_v<T>) {
            for (std::size_t at = 0; at < sum.size(); at += sizeof(T)) {  // A message's bytes are not aligned.
                std::array<T, 2> terms{};
                std::memcpy(terms.data(), &sum[at], sizeof(T));
                std::memcpy(&terms[1], &more[at], sizeof(T));
                terms[0] = static_cast<T>(terms[0] + terms[1]);
                std::memcpy(&sum[at], terms.data(), sizeof(T));
            }
        }
    }

    /// Returns whether the memory is really wanted.
    bool count(std::size_t bytes, Site site = Site::device);
    std::byte* take(std::size_t bytes, Site site = Site::device);
    const std::byte* share(std::span<const std::byte> bytes);

    Backend& backend_;
    Mode mode_;
    std::shared_ptr<Grace> grace_ = std::make_shared<Grace>();
    std::size_t most_slots_ = SIZE_MAX;
    std::size_t bytes_ = 0;
    std::array<std::size_t, 3> bytes_at_{};
    std::vector<Allocation> allocations_;
    std::vector<std::shared_ptr<const std::byte>> constants_;
    std::vector<State> states_;
};

}  // namespace gradwire
