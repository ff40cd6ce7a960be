#include <fmt/core.h>
#include "core/base/support/text.h"
#include "core/round/parts.h"

namespace gradwire {
namespace {

const RegisteredPart<Cadence> every_step{{.name = "every-step", .help = "Every worker takes part in every round."},
                                         [](const RoundContext& /*run*/) { return std::make_unique<Cadence>(); }};

class Periodic final : public Cadence {
public:
    explicit Periodic(const RoundContext& run) : rhythm_(run.rhythm) {}

    void draw(Turn& turn) const override { turn.due = rhythm_.due(turn.number); }

private:
    const Rhythm& rhythm_;
};

void check_rhythm(const Settings& settings) {
    const Rhythm rhythm(settings, 0);
    if (rhythm.fragments > rhythm.every) {
        settings.refuse("method.fragments", fmt::format("but they take turns within the {} of method.sync_every.",
                                                        counted(rhythm.every, "step")));
    }
    if (const std::size_t gap = rhythm.every / rhythm.fragments; rhythm.overlap >= gap) {
        settings.refuse("method.overlap", fmt::format("but the next exchange begins after {}. Give at most {}.",
                                                      counted(gap, "step"), gap - 1));
    }
}

const RegisteredPart<Cadence> periodic{
    {.name = "periodic",
     .help = "Every worker steps in every round, and they exchange after every sync_every and after the last.",
     .check = check_rhythm},
    make_part<Periodic>};

void refuse_epochs(const Settings& settings) {
    settings.refuse_if(
        settings.has("training.epochs"), "training.epochs",
        "but a federated run's length is training.rounds. Passes within a round are federated.local_epochs.");
}

const RegisteredPart<Cadence> sampled_clients{
    SampledClients::part("sampled-clients", "Each round has a sample of the clients, of whom some may drop out."),
    make_part<SampledClients>};

}  // namespace

void seat_members(const Roster& roster, std::vector<std::uint32_t> machines, Turn& turn) {
    turn.members = std::move(machines);
    std::ranges::sort(turn.members, {},
                      [&](std::uint32_t machine) { return std::pair(~roster.machine_share(machine), machine); });
    turn.workers.clear();
    for (std::size_t place = 0, each = roster.per_machine(); place < turn.members.size() * each; ++place) {
        turn.workers.push_back(position((turn.members[place / each] * each) + (place % each)));
    }
}

Part SampledClients::part(const std::string& name, const std::string& help, std::vector<Part::Claim> lacks) {
    lacks.push_back(
        {Asset::same_senders,
         R"(sampled clients miss rounds. Here momentum is the clients' own, or with "fedsgd" the server's.)"});
    return {.name = name,
            .help = help,
            .needs = {{Asset::server, "federated rounds need a server"}},
            .lacks = lacks,
            .check = refuse_epochs};
}

SampledClients::SampledClients(const RoundContext& run)
    : roster_(run.roster), dropout_(run.settings.real("federated.dropout")), seed_(run.seed) {
    const std::size_t idle = sum_of(indices_below(roster_.workers()),
                                    [&](std::size_t worker) { return std::size_t{roster_.is_idle(worker)}; });
    if (idle != 0) {
        run.notes.push_back(fmt::format(
            "{} of {} have {} with seed {}, and sit out every round", idle, counted(roster_.workers(), "client"),
            run.workload.facts.smallest_batch == 1 ? "no examples" : "too few examples for batch norm", seed_));
    }
}

std::vector<std::uint32_t> SampledClients::sample(const RandomStream& random) const {
    const Permutation order(roster_.machines(), random.digest());
    return transformed(indices_below(roster_.seats()), [&](std::size_t place) { return order[place]; });
}

void SampledClients::draw(Turn& turn) const {
    const RandomStream absence{seed_, Purpose::absence, position(turn.number)};
    std::vector<std::uint32_t> members;
    turn.dropouts.clear();
    for (const std::uint32_t machine : sample({seed_, Purpose::sampling, position(turn.number)})) {
        if (roster_.machine_share(machine) != 0) {
            (absence.uniform(machine) < dropout_ ? turn.dropouts : members).push_back(machine);
        }
    }
    seat_members(roster_, std::move(members), turn);
}

}  // namespace gradwire
