#include "core/round/ranks/courier.h"

#include "core/base/support/lists.h"

namespace gradwire {

Courier::Courier(Ranks* ranks, RunMemory& memory) : ranks_(ranks), memory_(&memory) {
    if (!is_real()) {
        return;
    }
    rank_ = ranks->rank();
    const std::size_t earlier = memory.states().size();
    memory.keep_on_host("ranks.timed", std::span(&timed_, 1));
    memory.keep_on_host("ranks.bytes", std::span(&bytes_sent_, 1), Holding::tally);
    std::ranges::for_each(memory.states_after(earlier), [](RunMemory::State& state) { state.may_be_absent = true; });
}

Courier& Courier::none() {
    static Courier courier;
    return courier;
}

void Courier::deal(std::size_t senders, bool has_server) {
    if (is_real()) {
        senders_ = senders;
        working_ = std::min(ranks_->size(), senders + (has_server ? 1 : 0));
    }
}

Group Courier::rows_of(std::size_t rank, std::size_t rows) const {
    if (!is_real()) {
        return {0, rows};
    }
    const auto first_of = [&](std::size_t some) { return senders_ * some / working_ * (rows / senders_); };
    return {first_of(rank), first_of(rank + 1) - first_of(rank)};
}

void Courier::for_each_own(const RunMemory& memory, std::span<const std::uint32_t> senders, std::size_t rows_each,
                           FunctionRef<void(Group)> work) const {
    if (!is_real() && !senders.empty()) {
        memory.for_each_group(senders.size() * rows_each, work);
        return;
    }
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < senders.size() * rows_each; ++place) {
        if (owns(senders[place / rows_each])) {
            places.push_back(place);
        }
    }
    if (places.empty()) {
        return;
    }
    memory.for_each_group(places.size(), [&](Group group) {  // A group's rows must lie together.
        const std::span<const std::size_t> part = std::span(places).subspan(group.first, group.count);
        for (std::size_t begin = 0, end = 1; end <= part.size(); ++end) {
            if (end == part.size() || part[end] != part[end - 1] + 1) {
                work({part[begin], end - begin, group.slot + begin});
                begin = end;
            }
        }
    });
}

void Courier::send_counted(std::size_t first, std::size_t end, const Message& message) {
    bytes_sent_ += (end - first) * message.size();
    send(*ranks_, first, end, message);
}

Message Courier::from_leader(Message message) {
    if (!leads()) {
        return receive(*ranks_, 0);
    }
    send(*ranks_, 1, working_, message);
    return message;
}

void Courier::send_up(std::span<const Packets> all, std::span<const std::uint32_t> senders) {
    if (!is_real()) {
        return;
    }
    const auto for_packets_of = [&](std::size_t rank, Message& message, auto carry) {
        for (std::size_t row = 0; row < senders.size(); ++row) {
            for (std::size_t i = 0; i < all.size() && rank_of(senders[row]) == rank; ++i) {
                (message.*carry)(backend(), all[i].rows(row, 1));
            }
        }
    };
    if (!leads()) {
        Message message;
        for_packets_of(rank_, message, &Message::put_packets);
        send_counted(0, 1, message);
    }
    for (std::size_t rank = 1; rank < working_ && leads(); ++rank) {
        Message message = receive(*ranks_, rank);
        for_packets_of(rank, message, &Message::take_packets);
    }
}

void Courier::send_down(std::span<const Packets> all) {
    if (!is_real()) {
        return;
    }
    Message message = leads() ? Message() : receive(*ranks_, 0);
    for (const Packets& packets : all) {
        (message.*(leads() ? &Message::put_packets : &Message::take_packets))(backend(), packets);
    }
    if (leads()) {
        send_counted(1, working_, message);
    }
}

void Courier::pass_on(std::span<const Packets> all, FunctionRef<bool(std::size_t, std::size_t)> hears) {
    const auto members = [&](std::size_t rank) {
        const Group rows = rows_of(rank, senders_);
        return transformed(indices_below(rows.count), [&](std::size_t index) { return rows.first + index; });
    };
    const auto heard = [&](std::size_t from, std::size_t to) {
        return filtered(members(from), [&, listeners = members(to)](std::size_t sender) {
            return std::ranges::any_of(listeners, [&](std::size_t listener) { return hears(listener, sender); });
        });
    };
    const auto carry_all = [&](const std::vector<std::size_t>& senders, Message& message, auto carry) {
        for (const std::size_t sender : senders) {
            std::ranges::for_each(
                all, [&](const Packets& packets) { (message.*carry)(backend(), packets.rows(sender, 1)); });
        }
    };
    for (std::size_t step = 1; step < working_; ++step) {
        const std::size_t to = (rank_ + step) % working_;
        if (const std::vector<std::size_t> senders = heard(rank_, to); !senders.empty()) {
            Message message;
            carry_all(senders, message, &Message::put_packets);
            send_counted(to, to + 1, message);
        }
    }
    for (std::size_t step = 1; step < working_; ++step) {
        const std::size_t from = (rank_ + working_ - step) % working_;
        if (const std::vector<std::size_t> senders = heard(from, rank_); !senders.empty()) {
            Message message = receive(*ranks_, from);
            carry_all(senders, message, &Message::take_packets);
        }
    }
}

void Courier::start_clock(std::size_t rounds) {
    timed_.rounds += rounds;
    clock_.emplace();
}

void Courier::stop_clock() {
    if (!clock_) {
        return;
    }
    backend().synchronize();
    if (!leads()) {
        send(*ranks_, 0, {});
    }
    for (std::size_t rank = 1; rank < working_ && leads(); ++rank) {
        receive(*ranks_, rank);
    }
    timed_.seconds += clock_.value_or(Stopwatch()).seconds();
    clock_.reset();
    from_leader({});  // Until now, nothing else may take the links from a rank that is still in its round.
}

void Courier::report(std::size_t rounds, std::map<std::string, double>& metrics) const {
    if (is_real() && timed_.rounds == rounds) {
        metrics.insert({{"measured_seconds", timed_.seconds},
                        {"measured_bytes", static_cast<double>(bytes_sent_)},
                        {"ranks", static_cast<double>(working_)}});
    }
}

}  // namespace gradwire
