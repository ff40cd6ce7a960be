#include "core/round/wires/client_links.h"

#include <cmath>

namespace gradwire {
namespace {

const RegisteredPart<Wire> client_links{
    {.name = "client-links",
     .help = "Clients download from a server and report to it, each over a link of its own.",
     .check = ClientLinks::check},
    make_part<ClientLinks>};

}  // namespace

void ClientLinks::check(const Settings& settings) {
    refuse_measured_time(settings, "clients' times come from declared speeds");
}

ClientLinks::ClientLinks(const RoundContext& context)
    : Wire(context),
      model_(run.settings),
      keeps_replies_(run.settings.is("federated.catch_up", "cheaper")),
      held_(run.roster.machines()) {
    Settings settings = run.settings;
    settings.set("compression.replies", Value{false});  // They have a codec of their own.
    if (feedback_stages(run.recipe).empty()) {          // A contraction is then for other flows.
        settings.set("compression.contract", Value{false});
    }
    add({"weights", run.workload.facts.weights, run.weights, settings, run.recipe});
    run.courier.deal(run.roster.machines(), true);
}

VectorFlow& ClientLinks::add(const VectorFlow::Setup& setup) {
    return *served_.emplace_back(&make_flow<ServedFlow>(setup, served_.size()));
}

void ClientLinks::complete() {
    lengths_ = std::make_unique<PacketLengths>(run.memory, run.roster.seats() + 1 + served_.size());
    run.memory.keep_on_host("accounts.totals", std::span(&totals_, 1));
    run.memory.keep_on_host("accounts.held", std::span(held_));
    if (keeps_replies_) {
        replied_.resize(served_.size());
        replied_at_copy_.resize(held_.size() * served_.size());
        run.memory.keep_on_host("accounts.replied", std::span(replied_));
        run.memory.keep_on_host("accounts.replied_at_copy", std::span(replied_at_copy_));
    }
    if (run.roster.per_machine() > 1) {
        run.memory.keep_on_host("accounts.inside", std::span(&bytes_inside_, 1));
    }
}

void ClientLinks::admit(Turn& turn) {
    if (turn.members.size() + turn.dropouts.size() < weights()->link().first_channel().traits.least_senders) {
        turn.members = turn.dropouts = turn.workers = {};
    }
    turn.update = totals_.updates + uncounted_updates_ + 1;
}

bool ClientLinks::is_steady() const {
    const auto changes = [](const Link& link) {
        return link.is_whole() || link.chance_of_whole() > 0 || link.first_channel().traits.has_protocol;
    };
    return std::ranges::none_of(
        served_, [&](const ServedFlow* flow) { return changes(flow->link()) || changes(flow->down().reply()); });
}

void ClientLinks::settle(Turn& turn) {
    turn.reporters.clear();
    if (run.courier.leads()) {
        const std::size_t members = turn.members.size();
        lengths_->open(members + 1);
        for (const ServedFlow* flow : served_) {
            lengths_->add(flow->link().channels(), {0, members});
            lengths_->add(flow->outbox().inside(), {members});
        }
        lengths_->close([this, turn](std::span<const double> sums) {
            count_round(turn, {sums.first(turn.members.size()), sums.back()});
        });
        if (model_.has_deadline() || !is_steady()) {
            catch_up();
        }
        for (std::size_t place = 0; place < members; ++place) {
            if (!model_.has_deadline() || trips_[place].fate == Trip::Fate::in_time) {
                turn.reporters.push_back({place, turn.members[place], 1});
            }
        }
    }
    run.courier.announce(turn.reporters);
}

void ClientLinks::close(const Turn& turn) {
    if (!run.courier.leads()) {
        return;
    }
    ++uncounted_updates_;
    lengths_->open(served_.size());
    for (std::size_t number = 0; const ServedFlow* flow : served_) {
        lengths_->add(flow->down().reply().channels(), {number++});
    }
    lengths_->close(
        [this, reporters = turn.reporters.size()](std::span<const double> sums) { count_update(reporters, sums); });
    if (!is_steady()) {
        catch_up();
    }
}

void ClientLinks::count_update(std::size_t reporters, std::span<const double> reply_bytes) {
    --uncounted_updates_;
    ++totals_.updates;
    totals_.reply_bytes = 0;
    totals_.reply_work = {};
    ClientModel::Round closing{.round_trips = 0};
    for (const ServedFlow* flow : served_) {
        const ProtocolBytes each = flow->link().first_channel().codec->protocol_bytes();
        const auto reporting = static_cast<double>(reporters);
        totals_.bytes_up += reporting * each.closing_up;
        totals_.bytes_down += reporting * each.closing_down;
        closing.bytes += reporting * (each.closing_up + each.closing_down);
        closing.round_trips = closing.bytes == 0 ? 0 : 1;
    }
    totals_.seconds += model_.seconds(closing);
    for (std::size_t number = 0; number < served_.size(); ++number) {
        const Link& reply = served_[number]->down().reply();
        if (keeps_replies_) {
            replied_[number] += reply_bytes[number];
        }
        totals_.reply_bytes += reply_bytes[number];
        totals_.reply_work += reply.decode_work();
        totals_.seconds.decode += model_.server_seconds(reply.encode_work());
    }
}

void ClientLinks::report(Tally& tally) const {
    const double bytes = totals_.bytes_up + totals_.bytes_down;
    tally.metrics.merge(wire_metrics({totals_.bytes_up, totals_.bytes_down, bytes}, totals_.seconds));
    tally.metrics.insert({{"clients_reporting", static_cast<double>(totals_.reporting)},
                          {"dropouts", static_cast<double>(totals_.dropouts)},
                          {"late_clients", static_cast<double>(totals_.late)},
                          {"empty_rounds", static_cast<double>(tally.round - totals_.updates)}});
    if (const std::optional<WireLoad> wire = model_.wire_load(totals_.seconds.wire, bytes); wire && has_wire_load()) {
        wire->report(tally.metrics);
    }
    if (run.roster.per_machine() > 1) {
        tally.metrics["bytes_intra"] = bytes_inside_;
    }
    std::ranges::for_each(served_, [&](const ServedFlow* flow) { flow->report(tally.metrics); });
}

std::size_t ClientLinks::clients(const std::vector<std::uint32_t>& machines) const {
    return sum_of(machines, [&](std::uint32_t machine) { return run.roster.machine_workers(machine); });
}

/// What brings a machine up to date: nothing, the replies that it has missed, or the whole vectors.
ClientLoad ClientLinks::download(std::uint32_t machine) const {
    const bool has_copy = held_[machine] != 0;
    const std::uint64_t missed = totals_.updates + 1 - held_[machine];
    if (missed == 0) {
        return {};
    }
    if (has_copy && missed == 1 && !keeps_replies_) {
        return {.bytes_down = totals_.reply_bytes, .decode = totals_.reply_work};
    }
    ClientLoad load;
    for (std::size_t number = 0; number < served_.size(); ++number) {
        const Downlink& down = served_[number]->down();
        const double replies = has_copy && keeps_replies_
                                   ? replied_[number] - replied_at_copy_[(machine * served_.size()) + number]
                                   : HUGE_VAL;
        if (replies < down.whole_bytes()) {
            load.decode += static_cast<double>(missed) * down.reply().decode_work();
        }
        load.bytes_down += std::min(replies, down.whole_bytes());
    }
    return load;
}

void ClientLinks::mark_current(std::uint32_t machine) {
    held_[machine] = totals_.updates + 1;
    std::ranges::copy(replied_, std::span(replied_at_copy_).subspan(machine * replied_.size()).begin());
}

ClientLoad ClientLinks::join_round(std::uint32_t machine) const {
    ClientLoad load = download(machine);
    for (const ServedFlow* flow : served_) {
        if (const Channel& channel = flow->link().first_channel(); channel.traits.has_protocol) {
            load.bytes_up += channel.codec->protocol_bytes().opening_up;
            load.bytes_down += channel.codec->protocol_bytes().opening_down;
            load.round_trips = 3;
        }
    }
    return load;
}

void ClientLinks::add_training(std::size_t worker, ClientLoad& load) const {
    const auto examples = static_cast<double>(run.roster.examples_per_round(worker));
    load.steps = std::max(load.steps, static_cast<double>(run.roster.steps(worker)));
    load.compute.flops = std::max(load.compute.flops, run.workload.facts.flops_per_example * examples);
}

void ClientLinks::add_sending(double bytes, ClientLoad& load) const {
    load.bytes_up += bytes;
    for (const ServedFlow* flow : served_) {
        Work encode = flow->link().encode_work();
        for (const Channel& channel : flow->link().channels()) {  // The last unmasking comes after the deadline.
            load.round_trips =
                std::max(load.round_trips, channel.traits.round_trips() - (channel.traits.has_protocol ? 1 : 0));
        }
        for (const Channel& channel : flow->outbox().inside()) {
            encode += channel.traits.encode + channel.traits.decode;
        }
        load.bytes_down += flow->guidance_bytes();
        load.encode += encode;
        load.model_bytes += 4 * static_cast<double>(flow->aggregate().length);
    }
}

double ClientLinks::most_bytes_sent() const {
    return sum_of(served_, [](const ServedFlow* flow) { return flow->link().most_bytes(); });
}

Work ClientLinks::serving(std::size_t reports) const {
    Work work;
    for (std::size_t report = 0; report < reports; ++report) {
        std::ranges::for_each(served_, [&](const ServedFlow* flow) { work += flow->link().decode_work(); });
    }
    for (const ServedFlow* flow : served_) {
        work += reports == 0 ? Work{} : flow->link().first_channel().traits.finish + flow->reducer().work(reports);
    }
    return work;
}

std::vector<ClientLoad> ClientLinks::loads_of(const Turn& turn, const Sent& sent) {
    std::vector<ClientLoad> loads =
        transformed(turn.members, [&](std::uint32_t machine) { return join_round(machine); });
    for (std::size_t place = 0; const std::uint32_t worker : turn.workers) {
        add_training(worker, loads[place++ / run.roster.per_machine()]);
        totals_.examples += run.roster.examples_per_round(worker);
    }
    for (std::size_t place = 0; place < loads.size(); ++place) {
        add_sending(sent.by_member[place], loads[place]);
        loads[place].packet_bytes_inside = sent.inside;
    }
    bytes_inside_ += static_cast<double>(clients(turn.members)) * sent.inside;
    return loads;
}

void ClientLinks::count_round(const Turn& turn, const Sent& sent) {
    std::vector<ClientLoad> loads = loads_of(turn, sent);
    trips_.clear();
    const auto note = [&](std::uint32_t machine, Trip::Fate fate, const ClientLoad& load) {
        trips_.push_back(
            {machine, fate, totals_.seconds.total(), model_.seconds(machine, load), load.bytes_down, load.bytes_up});
    };
    ClientModel::Round round;
    std::vector<std::uint32_t> in_time;
    for (std::size_t place = 0; place < loads.size(); ++place) {
        const std::uint32_t machine = turn.members[place];
        const PhaseSeconds seconds = model_.seconds(machine, loads[place]);
        note(machine, model_.is_late(seconds) ? Trip::Fate::late : Trip::Fate::in_time, loads[place]);
        if (!model_.is_late(seconds)) {
            in_time.push_back(machine);
            round.slowest = seconds.total() > round.slowest.total() ? seconds : round.slowest;
            mark_current(machine);
        }
    }
    for (const std::uint32_t machine : turn.dropouts) {
        note(machine, Trip::Fate::dropout, loads.emplace_back(join_round(machine)));
        mark_current(machine);
    }
    round.serve = serving(in_time.size());
    for (const ClientLoad& load : loads) {
        totals_.bytes_up += load.bytes_up;
        totals_.bytes_down += load.bytes_down;
        round.bytes += load.bytes_up + load.bytes_down;
        round.round_trips = std::max(round.round_trips, load.round_trips);
    }
    round.has_absentees = in_time.size() < loads.size();
    totals_.seconds += model_.seconds(round);
    totals_.reporting = clients(in_time);
    totals_.dropouts += clients(turn.dropouts);
    totals_.late += clients(turn.members) - totals_.reporting;
}

}  // namespace gradwire
