#include "core/round/ranks/courier.h"

// The collectives of a ring. In each, a rank sends one message less than there are ranks.
namespace gradwire {

Group Courier::slice_of(std::size_t rank, std::size_t values) const {
    // Slices begin where vector instructions can.
    const auto first_of = [&](std::size_t some) {
        return std::min(values, round_up(values * some / working_, Backend::alignment));
    };
    return {first_of(rank), first_of(rank + 1) - first_of(rank)};
}

void Courier::pass_around(Message own, FunctionRef<void(std::size_t, Message&)> take) {
    const std::size_t next = (rank_ + 1) % working_;
    for (std::size_t step = 0; step < working_; ++step) {
        if (step != 0) {
            own = receive(*ranks_, (rank_ + working_ - 1) % working_);
        }
        if (step + 1 < working_) {
            send_counted(next, next + 1, own);
        }
        if (step != 0) {  // While it travels on.
            take((rank_ + working_ - step) % working_, own);
        }
    }
}

void Courier::gather_around(std::span<const Packets> all) {
    if (all.empty()) {
        return;
    }
    Message message;
    for (const Packets& packets : all) {
        message.put_packets(backend(), own(senders_).own(packets));
    }
    pass_around(std::move(message), [&](std::size_t rank, Message& arrived) {
        for (const Packets& packets : all) {
            arrived.take_packets(backend(), rows_of(rank, senders_).own(packets));
        }
    });
}

void Courier::all_to_all(Blocks blocks, bool is_counted) {
    for (std::size_t step = 1; step < working_; ++step) {
        const std::size_t to = (rank_ + step) % working_;
        Message message;
        blocks(rank_, to, [&](Rows<std::byte> block) { message.put_rows(backend(), block); });
        is_counted ? send_counted(to, to + 1, message) : send(*ranks_, to, message);
    }
    for (std::size_t step = 1; step < working_; ++step) {
        const std::size_t from = (rank_ + working_ - step) % working_;
        Message message = receive(*ranks_, from);
        blocks(from, rank_, [&](Rows<std::byte> block) { message.take_rows(backend(), block); });
    }
}

void Courier::scatter_slices(std::span<const Sliced> all) {
    if (all.empty()) {
        return;
    }
    all_to_all([&](std::size_t from, std::size_t to, FunctionRef<void(Rows<std::byte>)> carry) {
        for (const Sliced& sliced : all) {
            const Group slice = slice_of(to, sliced.values);
            carry(rows_of(from, senders_)
                      .own(sliced.packets.bytes)
                      .columns(sizeof(PacketHeader) + sliced.prefix_bytes + (slice.first * sliced.value_bytes),
                               slice.count * sliced.value_bytes));
        }
    });
}

void Courier::gather_slices(std::span<const Batch> all) {
    if (all.empty()) {
        return;
    }
    const auto part = [&](Batch values, std::size_t rank) {
        const Group slice = slice_of(rank, values.length);
        return values.columns(slice.first, slice.count);
    };
    Message message;
    for (const Batch values : all) {
        message.put_rows(backend(), part(values, rank_));
    }
    pass_around(std::move(message), [&](std::size_t rank, Message& arrived) {
        for (const Batch values : all) {
            arrived.take_rows(backend(), part(values, rank));
        }
    });
}

}  // namespace gradwire
