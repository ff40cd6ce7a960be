#include "core/round/federated/accounts.h"

#include <algorithm>
#include <cmath>

namespace gradwire {

Accounts::Accounts(const Settings& settings, const Roster& roster, double flops_per_example, RunMemory& memory)
    : roster_(roster),
      model_(settings),
      flops_per_example_(flops_per_example),
      keeps_replies_(settings.is("federated.catch_up", "cheaper")),
      held_(roster.clients()) {
    memory.keep_on_host("accounts.totals", std::span(&totals_, 1));
    memory.keep_on_host("accounts.held", std::span(held_));
}

void Accounts::open(std::size_t parts, RunMemory& memory) {
    if (keeps_replies_) {
        replied_.resize(parts);
        replied_at_copy_.resize(roster_.clients() * parts);
        memory.keep_on_host("accounts.replied", std::span(replied_));
        memory.keep_on_host("accounts.replied_at_copy", std::span(replied_at_copy_));
    }
}

/// What brings a client up to date: nothing, the replies that it has missed, or the whole vectors.
ClientLoad Accounts::download(std::uint32_t client, const std::list<Part>& parts) const {
    const bool has_copy = held_[client] != 0;
    const std::uint64_t missed = totals_.updates + 1 - held_[client];
    if (missed == 0) {
        return {};
    }
    if (has_copy && missed == 1 && !keeps_replies_) {
        return {.bytes_down = totals_.reply_bytes, .decode = totals_.reply_work};
    }
    ClientLoad load;
    for (std::size_t number = 0; const Part& part : parts) {
        const double replies = has_copy && keeps_replies_
                                   ? replied_[number] - replied_at_copy_[(client * parts.size()) + number]
                                   : HUGE_VAL;
        if (replies < part.down.whole_bytes()) {
            load.decode += static_cast<double>(missed) * part.down.reply().decode_work();
        }
        load.bytes_down += std::min(replies, part.down.whole_bytes());
        ++number;
    }
    return load;
}

void Accounts::mark_current(std::uint32_t client) {
    held_[client] = totals_.updates + 1;
    std::ranges::copy(replied_, std::span(replied_at_copy_).subspan(client * replied_.size()).begin());
}

/// What even a client that later drops out does.
ClientLoad Accounts::join_round(std::uint32_t client, const std::list<Part>& parts) const {
    ClientLoad load = download(client, parts);
    for (const Part& part : parts) {
        if (const Channel& channel = part.up.link().first_channel(); channel.traits.on_host) {
            load.bytes_up += channel.codec->protocol_bytes().opening_up;
            load.bytes_down += channel.codec->protocol_bytes().opening_down;
            load.round_trips = 3;
        }
    }
    return load;
}

std::vector<ClientLoad> Accounts::loads_of(const std::vector<std::uint32_t>& members, const std::list<Part>& parts) {
    std::vector<ClientLoad> loads;
    for (const std::uint32_t client : members) {
        ClientLoad& load = loads.emplace_back(join_round(client, parts));
        load.steps = static_cast<double>(roster_.steps(client));
        load.compute = {flops_per_example_ * static_cast<double>(roster_.examples_per_round(client)), 0};
        totals_.examples += roster_.examples_per_round(client);
    }
    for (const Part& part : parts) {
        const Link& link = part.up.link();
        const std::vector<double> bytes = link.bytes(loads.size());
        const double guidance = part.up.guidance_bytes();
        const Work encoding = link.encode_work();
        double round_trips = 1;
        for (const Channel& channel : link.channels()) {  // The last unmasking comes after the deadline.
            round_trips = std::max(round_trips, channel.traits.round_trips() - (channel.traits.on_host ? 1 : 0));
        }
        for (std::size_t place = 0; place < loads.size(); ++place) {
            ClientLoad& load = loads[place];
            load.bytes_up += bytes[place];
            load.bytes_down += guidance;
            load.encode += encoding;
            load.round_trips = std::max(load.round_trips, round_trips);
        }
    }
    return loads;
}

std::vector<Reporter> Accounts::settle(const Cohort& cohort, const std::list<Part>& parts) {
    std::vector<ClientLoad> loads = loads_of(cohort.members, parts);
    ClientModel::Round round;
    std::vector<Reporter> reporters;
    for (std::size_t place = 0; place < loads.size(); ++place) {
        const std::uint32_t client = cohort.members[place];
        if (const PhaseSeconds seconds = model_.seconds(client, loads[place]); !model_.is_late(seconds)) {
            reporters.push_back({place, client, static_cast<float>(roster_.share(client))});
            round.slowest = seconds.total() > round.slowest.total() ? seconds : round.slowest;
            std::ranges::for_each(parts, [&](const Part& part) { round.serve += part.up.link().decode_work(); });
            mark_current(client);
        }
    }
    for (const std::uint32_t client : cohort.dropouts) {
        loads.push_back(join_round(client, parts));
        mark_current(client);
    }
    for (const Part& part : parts) {
        round.serve += reporters.empty() ? Work{} : part.up.link().first_channel().traits.finish;
    }
    for (const ClientLoad& load : loads) {
        totals_.bytes_up += load.bytes_up;
        totals_.bytes_down += load.bytes_down;
        round.bytes += load.bytes_up + load.bytes_down;
        round.round_trips = std::max(round.round_trips, load.round_trips);
    }
    round.has_absentees = reporters.size() < loads.size();
    totals_.seconds += model_.seconds(round);
    totals_.reporting = reporters.size();
    totals_.dropouts += cohort.dropouts.size();
    totals_.late += cohort.members.size() - reporters.size();
    return reporters;
}

void Accounts::record_update(const std::list<Part>& parts) {
    ++totals_.updates;
    totals_.reply_bytes = 0;
    totals_.reply_work = {};
    ClientModel::Round closing{.round_trips = 0};
    for (const Part& part : parts) {
        const ProtocolBytes each = part.up.link().first_channel().codec->protocol_bytes();
        const auto reporting = static_cast<double>(totals_.reporting);
        totals_.bytes_up += reporting * each.closing_up;
        totals_.bytes_down += reporting * each.closing_down;
        closing.bytes += reporting * (each.closing_up + each.closing_down);
        closing.round_trips = closing.bytes == 0 ? 0 : 1;
    }
    totals_.seconds += model_.seconds(closing);
    for (std::size_t number = 0; const Part& part : parts) {
        const Link& reply = part.down.reply();
        const double bytes = reply.is_lossy() ? reply.bytes(1).front() : part.down.whole_bytes();
        if (keeps_replies_) {
            replied_[number++] += bytes;
        }
        totals_.reply_bytes += bytes;
        totals_.reply_work += reply.decode_work();
        totals_.seconds.decode += model_.server_seconds(reply.encode_work());
    }
}

}  // namespace gradwire
