#include <cmath>
#include "core/round/flows/served_flow.h"
#include "core/round/network/client_model.h"
#include "core/round/parts.h"

namespace gradwire {
namespace {

/// The bytes and the modelled time of federated rounds, which decide who reports before the deadline.
class ClientLinks final : public Wire {
public:
    explicit ClientLinks(const RoundContext& context)
        : Wire(context),
          model_(run.settings),
          keeps_replies_(run.settings.is("federated.catch_up", "cheaper")),
          held_(run.roster.machines()) {
        Settings settings = run.settings;
        settings.set("compression.replies", Value{false});  // They have a codec of their own.
        if (feedback_stages(run.recipe).empty()) {          // A contraction is then for other flows.
            settings.set("compression.contract", Value{false});
        }
        ClientLinks::add({"weights", run.workload.facts.weights, run.weights, settings, run.recipe});
        run.courier.deal(run.roster.machines(), true);
    }

    VectorFlow& add(const VectorFlow::Setup& setup) override {
        return *served_.emplace_back(&make_flow<ServedFlow>(setup, served_.size()));
    }

    void complete() override {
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

    void admit(Turn& turn) override {
        if (turn.members.size() + turn.dropouts.size() < weights()->link().first_channel().traits.least_senders) {
            turn.members = turn.dropouts = turn.workers = {};
        }
        turn.update = totals_.updates + 1;
    }

    void settle(Turn& turn) override {
        turn.reporters.clear();
        if (run.courier.leads()) {
            count_round(turn);
        }
        run.courier.announce(turn.reporters);
    }

    void close(const Turn& turn) override {
        if (!run.courier.leads()) {
            return;
        }
        ++totals_.updates;
        totals_.reply_bytes = 0;
        totals_.reply_work = {};
        ClientModel::Round closing{.round_trips = 0};
        for (const ServedFlow* flow : served_) {
            const ProtocolBytes each = flow->link().first_channel().codec->protocol_bytes();
            const auto reporting = static_cast<double>(turn.reporters.size());
            totals_.bytes_up += reporting * each.closing_up;
            totals_.bytes_down += reporting * each.closing_down;
            closing.bytes += reporting * (each.closing_up + each.closing_down);
            closing.round_trips = closing.bytes == 0 ? 0 : 1;
        }
        totals_.seconds += model_.seconds(closing);
        for (std::size_t number = 0; const ServedFlow* flow : served_) {
            const Link& reply = flow->down().reply();
            const double bytes = reply.is_lossy() ? reply.bytes(1).front() : flow->down().whole_bytes();
            if (keeps_replies_) {
                replied_[number++] += bytes;
            }
            totals_.reply_bytes += bytes;
            totals_.reply_work += reply.decode_work();
            totals_.seconds.decode += model_.server_seconds(reply.encode_work());
        }
    }

    void report(Tally& tally) const override {
        const double bytes = totals_.bytes_up + totals_.bytes_down;
        tally.metrics.merge(wire_metrics({totals_.bytes_up, totals_.bytes_down, bytes}, totals_.seconds));
        tally.metrics.insert({{"clients_reporting", static_cast<double>(totals_.reporting)},
                              {"dropouts", static_cast<double>(totals_.dropouts)},
                              {"late_clients", static_cast<double>(totals_.late)},
                              {"empty_rounds", static_cast<double>(tally.round - totals_.updates)}});
        if (const std::optional<WireLoad> wire = model_.wire_load(totals_.seconds.wire, bytes)) {
            wire->report(tally.metrics);
        }
        if (run.roster.per_machine() > 1) {
            tally.metrics["bytes_intra"] = bytes_inside_;
        }
        std::ranges::for_each(served_, [&](const ServedFlow* flow) { flow->report(tally.metrics); });
    }

    [[nodiscard]] std::uint64_t examples() const override { return totals_.examples; }

private:
    /// Checkpoints hold this as it lies in memory, so its layout must not change.
    struct Totals {
        double bytes_up = 0;
        double bytes_down = 0;
        PhaseSeconds seconds;
        std::uint64_t updates = 0;    ///< Rounds in which anyone reported.
        std::uint64_t reporting = 0;  ///< In the last round.
        std::uint64_t dropouts = 0;
        std::uint64_t late = 0;
        std::uint64_t examples = 0;
        double reply_bytes = 0;  ///< Of the last update.
        Work reply_work;
    };

    [[nodiscard]] std::size_t clients(const std::vector<std::uint32_t>& machines) const {
        return sum_of(machines, [&](std::uint32_t machine) { return run.roster.machine_workers(machine); });
    }

    /// What brings a machine up to date: nothing, the replies that it has missed, or the whole vectors.
    [[nodiscard]] ClientLoad download(std::uint32_t machine) const {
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

    void mark_current(std::uint32_t machine) {
        held_[machine] = totals_.updates + 1;
        std::ranges::copy(replied_, std::span(replied_at_copy_).subspan(machine * replied_.size()).begin());
    }

    /// What even a machine that later drops out does.
    [[nodiscard]] ClientLoad join_round(std::uint32_t machine) const {
        ClientLoad load = download(machine);
        for (const ServedFlow* flow : served_) {
            if (const Channel& channel = flow->link().first_channel(); channel.traits.on_host) {
                load.bytes_up += channel.codec->protocol_bytes().opening_up;
                load.bytes_down += channel.codec->protocol_bytes().opening_down;
                load.round_trips = 3;
            }
        }
        return load;
    }

    /// Per member. Its workers compute side by side.
    std::vector<ClientLoad> loads_of(const Turn& turn) {
        std::vector<ClientLoad> loads =
            transformed(turn.members, [&](std::uint32_t machine) { return join_round(machine); });
        for (std::size_t place = 0; const std::uint32_t worker : turn.workers) {
            ClientLoad& load = loads[place++ / run.roster.per_machine()];
            const std::size_t examples = run.roster.examples_per_round(worker);
            load.steps = std::max(load.steps, static_cast<double>(run.roster.steps(worker)));
            load.compute.flops =
                std::max(load.compute.flops, run.workload.facts.flops_per_example * static_cast<double>(examples));
            totals_.examples += examples;
        }
        std::ranges::for_each(served_, [&](const ServedFlow* flow) { add_sending(*flow, loads); });
        bytes_inside_ +=
            loads.empty() ? 0 : static_cast<double>(clients(turn.members)) * loads.front().packet_bytes_inside;
        return loads;
    }

    void add_sending(const ServedFlow& flow, std::vector<ClientLoad>& loads) const {
        const std::vector<double> bytes = flow.link().bytes(loads.size());
        ClientLoad each{.bytes_down = flow.guidance_bytes(), .encode = flow.link().encode_work()};
        for (const Channel& channel : flow.link().channels()) {  // The last unmasking comes after the deadline.
            each.round_trips =
                std::max(each.round_trips, channel.traits.round_trips() - (channel.traits.on_host ? 1 : 0));
        }
        for (const Channel& channel : flow.outbox().inside()) {
            each.packet_bytes_inside += static_cast<double>(channel.bytes_of(run.backend, 0));
            each.encode += channel.traits.encode + channel.traits.decode;
        }
        for (std::size_t place = 0; place < loads.size(); ++place) {
            ClientLoad& load = loads[place];
            load.bytes_up += bytes[place];
            load.bytes_down += each.bytes_down;
            load.encode += each.encode;
            load.round_trips = std::max(load.round_trips, each.round_trips);
            load.packet_bytes_inside += each.packet_bytes_inside;
            load.model_bytes += 4 * static_cast<double>(flow.aggregate().length);
        }
    }

    /// Makes reporters of the members that are in time.
    void count_round(Turn& turn) {
        std::vector<ClientLoad> loads = loads_of(turn);
        ClientModel::Round round;
        for (std::size_t place = 0; place < loads.size(); ++place) {
            const std::uint32_t machine = turn.members[place];
            if (const PhaseSeconds seconds = model_.seconds(machine, loads[place]); !model_.is_late(seconds)) {
                turn.reporters.push_back({place, machine, 1});
                round.slowest = seconds.total() > round.slowest.total() ? seconds : round.slowest;
                std::ranges::for_each(served_,
                                      [&](const ServedFlow* flow) { round.serve += flow->link().decode_work(); });
                mark_current(machine);
            }
        }
        for (const std::uint32_t machine : turn.dropouts) {
            loads.push_back(join_round(machine));
            mark_current(machine);
        }
        for (const ServedFlow* flow : served_) {
            round.serve += turn.reporters.empty() ? Work{} : flow->link().first_channel().traits.finish;
        }
        for (const ClientLoad& load : loads) {
            totals_.bytes_up += load.bytes_up;
            totals_.bytes_down += load.bytes_down;
            round.bytes += load.bytes_up + load.bytes_down;
            round.round_trips = std::max(round.round_trips, load.round_trips);
        }
        round.has_absentees = turn.reporters.size() < loads.size();
        totals_.seconds += model_.seconds(round);
        totals_.reporting = clients(transformed(turn.reporters, &Reporter::client));
        totals_.dropouts += clients(turn.dropouts);
        totals_.late += clients(turn.members) - totals_.reporting;
    }

    ClientModel model_;
    bool keeps_replies_;
    std::vector<ServedFlow*> served_;
    Totals totals_;
    double bytes_inside_ = 0;
    std::vector<std::uint64_t> held_;  // Per machine: 1 + the updates that its copy has; 0 without one.
    // If the server keeps its replies: their bytes so far, per flow, and what those were at each machine's copy.
    std::vector<double> replied_;
    std::vector<double> replied_at_copy_;  // [machines, flows]
};

const RegisteredPart<Wire> client_links{
    {.name = "client-links",
     .help = "Clients download from a server and report to it, each over a link of its own.",
     .check = [](const Settings& s) { refuse_measured_time(s, "clients' times come from declared speeds"); }},
    make_part<ClientLinks>};

}  // namespace
}  // namespace gradwire
