#include "core/round/ranks/courier.h"

// A run's state on its way to and from the leader, who evaluates it and writes its checkpoints.
namespace gradwire {

void Courier::for_each_held(std::size_t rank, const RunMemory::State& state,
                            FunctionRef<void(std::span<std::byte>)> visit) const {
    const std::size_t row_bytes = state.bytes / state.rows;
    if (!state.sender_of) {
        const Group rows = state.holding == Holding::tally ? Group{0, state.rows} : rows_of(rank, state.rows);
        visit({state.data + (rows.first * row_bytes), rows.count * row_bytes});
    }
    for (std::size_t row = 0; row < state.rows && state.sender_of; ++row) {
        if (rank_of(state.sender_of(row)) == rank) {
            visit({state.data + (row * row_bytes), row_bytes});
        }
    }
}

void Courier::collect() {
    if (!is_real()) {
        return;
    }
    stop_clock();
    std::vector<RunMemory::State> states = memory_->states();
    std::erase_if(states, [](const auto& state) { return state.holding == Holding::alike || state.bytes == 0; });
    if (!leads()) {
        Message message;
        for (const RunMemory::State& state : states) {
            for_each_held(rank_, state, [&](std::span<std::byte> part) {
                backend().read(state.site(), part.data(), message.extend(part.size()));
            });
            if (state.holding == Holding::tally) {
                backend().write(state.site(), Ranks::Bytes(state.bytes), state.data);
            }
        }
        send(*ranks_, 0, message);
    }
    for (std::size_t rank = 1; rank < working_ && leads(); ++rank) {
        Message message = receive(*ranks_, rank);
        for (const RunMemory::State& state : states) {
            for_each_held(rank, state, [&](std::span<std::byte> part) {
                const std::span<std::byte> arrived = message.next(part.size());
                if (state.holding == Holding::tally) {
                    Ranks::Bytes so_far(part.size());
                    backend().read(state.site(), part.data(), so_far);
                    state.add(so_far, arrived);
                }
                backend().write(state.site(), arrived, part.data());
            });
        }
    }
}

void Courier::collect(Batch rows) {
    if (!leads()) {
        Message message;
        message.put_rows(backend(), own(rows.count).own(rows));
        send(*ranks_, 0, message);
    }
    for (std::size_t rank = 1; rank < working_ && leads(); ++rank) {
        receive(*ranks_, rank).take_rows(backend(), rows_of(rank, rows.count).own(rows));
    }
}

void Courier::hand_out() {
    for (const RunMemory::State& state : memory_->states()) {
        if (state.holding == Holding::tally || state.bytes == 0) {  // The leader has all that was counted so far.
            continue;
        }
        if (leads()) {
            Message message;
            backend().read(state.site(), state.data, message.extend(state.bytes));
            send(*ranks_, 1, working_, message);
        } else {
            backend().write(state.site(), receive(*ranks_, 0).next(state.bytes), state.data);
        }
    }
}

}  // namespace gradwire
