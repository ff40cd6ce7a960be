#include "core/federated/accounts.h"

#include <utility>

namespace gradwire {

Accounts::Accounts(const Settings& settings, const Roster& roster, double flops_per_example, RunMemory& memory)
    : roster_(roster), model_(settings), flops_per_example_(flops_per_example), held_(roster.clients()) {
    memory.keep_on_host("accounts.totals", std::span(&totals_, 1));
    memory.keep_on_host("accounts.held", std::span(held_));
}

/// Brings a client up to date: by nothing, by the last update's reply, or by the whole vectors.
ClientLoad Accounts::download(std::uint32_t client, const std::list<Part>& parts) {
    const std::uint64_t version = totals_.updates + 1;
    const std::uint64_t held = std::exchange(held_[client], version);
    if (held == version) {
        return {};
    }
    if (held != 0 && held + 1 == version) {
        return {.bytes_down = totals_.reply_bytes, .decode = totals_.reply_work};
    }
    ClientLoad load;
    std::ranges::for_each(parts, [&](const Part& part) { load.bytes_down += part.down.whole_bytes(); });
    return load;
}

/// What even a client that later drops out does.
ClientLoad Accounts::join_round(std::uint32_t client, const std::list<Part>& parts) {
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
        const bool proposes = link.proposes();
        for (std::size_t place = 0; place < loads.size(); ++place) {
            ClientLoad& load = loads[place];
            load.bytes_up += bytes[place];
            load.bytes_down += guidance;
            load.encode += encoding;
            load.round_trips = proposes ? 2 : load.round_trips;
        }
    }
    return loads;
}

std::vector<Reporter> Accounts::settle(const Cohort& cohort, const std::list<Part>& parts) {
    std::vector<std::uint64_t> held_before;
    std::ranges::transform(cohort.members, std::back_inserter(held_before),
                           [&](std::uint32_t client) { return held_[client]; });
    std::vector<ClientLoad> loads = loads_of(cohort.members, parts);
    ClientModel::Round round;
    std::vector<Reporter> reporters;
    for (std::size_t place = 0; place < loads.size(); ++place) {
        const std::uint32_t client = cohort.members[place];
        if (const PhaseSeconds seconds = model_.seconds(client, loads[place]); !model_.is_late(seconds)) {
            reporters.push_back({place, client, static_cast<float>(roster_.share(client))});
            round.slowest = seconds.total() > round.slowest.total() ? seconds : round.slowest;
            std::ranges::for_each(parts, [&](const Part& part) { round.serve += part.up.link().decode_work(); });
        } else {
            held_[client] = held_before[place];
        }
    }
    std::ranges::for_each(cohort.dropouts, [&](std::uint32_t client) { loads.push_back(join_round(client, parts)); });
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
    for (const Part& part : parts) {
        const Link& reply = part.down.reply();
        totals_.reply_bytes += reply.is_lossy() ? reply.bytes(1).front() : part.down.whole_bytes();
        totals_.reply_work += reply.decode_work();
        totals_.seconds.decode += model_.server_seconds(reply.encode_work());
    }
}

}  // namespace gradwire
