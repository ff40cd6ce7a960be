#pragma once

#include <map>

#include "core/backend/run_memory.h"
#include "core/base/support/stopwatch.h"
#include "core/round/ranks/message.h"

namespace gradwire {

/// The wire step of one run: it carries packets between the ranks that the run's senders are dealt to.
///
/// Every rank builds the whole run, computes only its own senders' rows, and receives other rows into the places that
/// they have in a simulation. The leader is also the server. In one process there is nothing to carry.
class Courier : Immovable {
public:
    Courier() = default;
    /// `ranks` is null for a simulation.
    Courier(Ranks* ranks, RunMemory& memory);

    /// The one of a simulation. Any number of runs may share it.
    static Courier& none();

    /// Deals senders in blocks. With a server and a rank to spare, the leader gets none; ranks beyond that rest.
    void deal(std::size_t senders, bool has_server);

    [[nodiscard]] bool is_real() const { return ranks_ != nullptr; }
    [[nodiscard]] bool leads() const { return rank_ == 0; }
    [[nodiscard]] std::size_t working_ranks() const { return working_; }
    [[nodiscard]] bool owns(std::size_t sender) const { return !is_real() || rank_of(sender) == rank_; }
    /// This rank's part of `rows` that are dealt like the senders.
    [[nodiscard]] Group own(std::size_t rows) const { return rows_of(rank_, rows); }

    /// RunMemory::for_each_group() for the rows of this rank's among `senders`, of whom each has a run of `rows_each`.
    void for_each_own(const RunMemory& memory, std::span<const std::uint32_t> senders, std::size_t rows_each,
                      FunctionRef<void(Group)> work) const;

    /// To the server. Row i is of senders[i].
    void send_up(std::span<const Packets> all, std::span<const std::uint32_t> senders);
    void send_down(std::span<const Packets> all);
    /// What the server has decided. It is not part of the method's traffic.
    template <class T>
    void announce(T& value) {
        if (is_real()) {
            value = from_leader(Message::of(value)).template take<T>();
        }
    }

    /// The leader's value becomes the sum of all ranks'. That is no traffic of the method either.
    template <class T>
    void add_up(T& value) {
        if (!leads()) {
            send(*ranks_, 0, Message::of(value));
        }
        for (std::size_t rank = 1; rank < working_ && leads(); ++rank) {
            value += receive(*ranks_, rank).template take<T>();
        }
    }

    /// Calls its argument for each block of bytes that one rank has for another. They keep their places.
    using Blocks = FunctionRef<void(std::size_t from, std::size_t to, FunctionRef<void(Rows<std::byte>)>)>;
    void all_to_all(Blocks blocks, bool is_counted = true);
    [[nodiscard]] std::size_t rank_of(std::size_t sender) const { return (((sender + 1) * working_) - 1) / senders_; }

    /// Each sender's packets go to the ranks of those who hear it.
    void pass_on(std::span<const Packets> all, FunctionRef<bool(std::size_t listener, std::size_t sender)> hears);

    /// A ring's all-gather.
    void gather_around(std::span<const Packets> all);
    /// A ring's all-reduce is these two, with each rank averaging its slice in between. A slice goes straight to the
    /// rank that adds it: with one sender a rank, the bytes and steps are those of passing sums along, but the order of
    /// adding is the same for any number of ranks.
    struct Sliced {
        Packets packets;
        std::size_t prefix_bytes;
        std::size_t values;
        std::size_t value_bytes;
    };
    void scatter_slices(std::span<const Sliced> all);
    void gather_slices(std::span<const Batch> all);
    /// This rank's slice of that many values, as `first` and `count`.
    [[nodiscard]] Group own_slice(std::size_t values) const { return slice_of(rank_, values); }

    /// Rounds are timed from here until all ranks have come to stop_clock().
    void start_clock(std::size_t rounds);
    void stop_clock();
    /// Adds measured_seconds and measured_bytes, if every one of the run's `rounds` was timed.
    void report(std::size_t rounds, std::map<std::string, double>& metrics) const;

    /// Off the clock: makes the leader's memory that of a simulation.
    void collect();
    /// The same for rows that are no state, and are dealt like the senders.
    void collect(Batch rows);
    /// The other way, for a run that continues.
    void hand_out();

private:
    [[nodiscard]] Group rows_of(std::size_t rank, std::size_t rows) const;
    /// The parts of a state that a rank has.
    void for_each_held(std::size_t rank, const RunMemory::State& state,
                       FunctionRef<void(std::span<std::byte>)> visit) const;
    [[nodiscard]] Group slice_of(std::size_t rank, std::size_t values) const;
    [[nodiscard]] Backend& backend() const { return memory_->backend(); }
    Message from_leader(Message message);
    void send_counted(std::size_t first, std::size_t end, const Message& message);
    void pass_around(Message own, FunctionRef<void(std::size_t rank, Message&)> take);

    Ranks* ranks_ = nullptr;
    const RunMemory* memory_ = nullptr;
    std::size_t rank_ = 0;
    std::size_t working_ = 1;
    std::size_t senders_ = 0;
    std::optional<Stopwatch> clock_;
    struct Timed {
        double seconds = 0;
        std::uint64_t rounds = 0;
    } timed_;
    std::uint64_t bytes_sent_ = 0;
};

}  // namespace gradwire
