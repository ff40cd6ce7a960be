#include "core/runs/running/ranks/lockstep.h"

#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/models/tasks/batching.h"

namespace gradwire {
namespace {

/// An order costs three latencies, and a request to stop is heard only between orders.
constexpr double seconds_per_order = 0.2;

void advance_timed(Trainer& trainer, Courier& courier, std::size_t rounds) {
    courier.start_clock(rounds);
    for (std::size_t round = 0; round < rounds; ++round) {
        trainer.advance();
    }
    courier.stop_clock();
}

/// Empty if every rank stands for one modelled machine or the one server.
std::string layout_note(const PlannedRun& run, std::size_t ranks) {
    const Settings& settings = run.record.settings;
    const bool has_server = settings.has("network.servers");
    const std::size_t machines = run.workers / settings.count_or("network.workers_per_node", 1);
    const std::size_t fitting = machines + (has_server ? 1 : 0);
    const std::string modelled = counted(machines, is_federated(settings) ? "client" : "machine") +
                                 (has_server ? " and " + counted(settings.count("network.servers"), "server") : "");
    if (settings.count_or("network.servers", 1) > 1) {
        return fmt::format("the modelled time is that of {}, but rank 0 is the only real server.", modelled);
    }
    if (ranks > fitting) {
        return fmt::format("{} can use only {} of the {} ranks.", modelled, fitting, ranks);
    }
    return ranks == fitting ? ""
                            : fmt::format(
                                  "the modelled time is that of {}, the measured time that of {}. With {}, "
                                  "each would have its own.",
                                  modelled, counted(ranks, "rank"), fitting);
}

}  // namespace

void Lead::together(const Message& order, FunctionRef<void()> work) {
    is_inside_step_ = true;
    send(*ranks_, 1, courier_.working_ranks(), order);
    work();
    is_inside_step_ = false;
}

void Lead::begin(std::size_t index_in_plan) {
    if (ranks_ == nullptr) {
        return;
    }
    has_begun_ = true;
    together(Message::of(Order::take_part, index_in_plan, trainer_.position()), [&] {
        courier_.hand_out();
        for (std::size_t rank = 1; rank < courier_.working_ranks(); ++rank) {
            receive(*ranks_, rank);  // So that their setting up is not timed.
        }
    });
}

void Lead::advance() {
    if (ranks_ == nullptr) {
        trainer_.advance();
        return;
    }
    const std::size_t rounds = std::min(rounds_per_order_, trainer_.rounds_to_evaluation());
    const Stopwatch stopwatch;
    together(Message::of(Order::advance, rounds), [&] { advance_timed(trainer_, courier_, rounds); });
    const double fitting = seconds_per_order / stopwatch.seconds() * static_cast<double>(rounds);
    rounds_per_order_ = static_cast<std::size_t>(std::clamp(fitting, 1.0, 1e6));
}

void Lead::collect() {
    if (ranks_ != nullptr) {
        together(Message::of(Order::collect), [&] { courier_.collect(); });
    }
}

void Lead::finish() {
    if (is_inside_step_) {
        throw std::runtime_error("the run failed inside a round, so the other ranks cannot go on.");
    }
    if (has_begun_) {
        together(Message::of(Order::leave), [] {});
    }
}

void take_part(Message& order, Plan& plan, Backend& backend, Ranks& ranks) {
    const RunRecord& run = plan.runs.at(order.take<std::size_t>()).record;
    RunMemory memory(backend);
    Courier courier(&ranks, memory);
    Trainer trainer(run.settings, run.seed, plan.inputs, memory, courier);
    trainer.start();
    trainer.resume(order.take<Position>());
    courier.hand_out();
    send(ranks, 0, {});
    while (true) {
        Message next = receive(ranks, 0);
        switch (next.take<Order>()) {
            case Order::advance:
                advance_timed(trainer, courier, next.take<std::size_t>());
                break;
            case Order::collect:
                courier.collect();
                break;
            default:
                return;
        }
    }
}

void check_for_ranks(Plan& plan, std::size_t ranks) {
    for (const PlannedRun& run : plan.runs) {
        const Settings& settings = run.record.settings;
        settings.refuse_if(
            has_tables(settings) && !settings.is("embedding.exchange", "all-to-all"), "embedding.exchange",
            R"(but between ranks, rows travel to their owners. Use "all-to-all", or --distribute runs.)");
        settings.refuse_if(settings.is("network.device", measured_device), "network.device",
                           "but with --distribute workers the ranks' whole time is measured, and the model needs a "
                           "profile to stand beside it. Name one, or set network.compute_time.");
        if (const std::string note = layout_note(run, ranks);
            !note.empty() && std::ranges::count(plan.notes, note) == 0) {
            plan.notes.push_back(note);
        }
    }
}

}  // namespace gradwire
