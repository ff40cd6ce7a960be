#include "core/round/parts.h"

namespace gradwire {

VectorFlow& Wire::add(const VectorFlow::Setup& setup) {
    throw std::logic_error("this wire cannot carry the " + setup.name + '.');
}

void Wire::for_each_machine(const Turn& turn, FunctionRef<void(Group)> work, FunctionRef<void(Group)> send) const {
    const std::span<VectorFlow* const> due = vectors(turn);
    if (due.empty()) {
        return;
    }
    const auto timed_work = [&](Group workers) {
        run.memory.grace().check();
        run.clock.time(&PhaseSeconds::compute, workers.slot, run.roster.workers(), [&] { work(workers); });
    };
    const bool shares_machines = run.roster.per_machine() > 1;
    if (shares_machines) {
        run.courier.for_each_own(run.memory, turn.members, run.roster.per_machine(), [&](Group workers) {
            timed_work(workers);
            run.clock.time(&PhaseSeconds::encode, workers.slot, run.roster.workers(), [&] {
                std::ranges::for_each(due, [&](const VectorFlow* flow) { flow->outbox().hand_in(workers); });
            });
        });
    }
    const auto take = [&](Group machines) {
        if (!shares_machines) {
            timed_work(machines);
        }
        run.clock.time(&PhaseSeconds::encode, machines.slot, run.roster.machines(), [&] { send(machines); });
    };
    if (std::ranges::none_of(due, &VectorFlow::needs_waves)) {
        run.courier.for_each_own(run.memory, turn.members, 1, take);
        return;
    }
    run.waves.for_each(turn.members.size(), [&](Group wave) {
        run.memory.for_each_group(wave.count,
                                  [&](Group some) { take({wave.first + some.first, some.count, some.slot}); });
        std::ranges::for_each(due, [&](const VectorFlow* flow) { flow->add_up(wave); });
    });
}

void refuse_measured_time(const Settings& settings, const std::string& reason) {
    if (settings.is("network.device", measured_device)) {
        settings.refuse("network.device", "but " + reason + ". Name a profile, or set network.compute_time.");
    }
}

}  // namespace gradwire
