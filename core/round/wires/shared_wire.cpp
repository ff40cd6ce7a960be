#include "core/round/wires/shared_wire.h"

#include <fmt/core.h>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

const RegisteredPart<Wire> servers{
    {.name = "parameter-server", .help = "Machines send to a server, which replies with the aggregate."},
    make_part<SharedWire>};

const RegisteredPart<Wire> ring{
    {.name = "ring",
     .help = "Machines add packets on their way round a ring, or pass on those that cannot be added.",
     .key = "network.topology",
     .picked = [](const Settings& s) { return s.is("network.topology", "ring"); },
     .lacks = {{Asset::server, R"(a ring has none. Use topology = "parameter-server".)"}}},
    make_part<SharedWire>};

}  // namespace

SharedWire::SharedWire(const RoundContext& context, const Settings& settings, std::optional<Peers> peers)
    : Wire(context), network_(settings, run.roster.workers(), peers) {
    const std::vector<Tensor>& tensors = run.workload.facts.weights;
    const std::vector<Group> groups = cut_into_fragments(tensors, run.rhythm.fragments);
    if (groups.size() < run.rhythm.fragments) {
        run.settings.refuse("method.fragments",
                            "but the model has only " + counted(groups.size(), "layer") + " with weights.");
    }
    for (const Group group : groups) {
        add_fragment(settings, std::span(tensors).subspan(group.first, group.count));
    }
    run.courier.deal(run.roster.machines(), !network_.is_ring() && !peers);
}

void SharedWire::report(Tally& tally) const {
    Traffic traffic = tally.traffic;
    Load load = tally.load;
    for (const SharedFlow* flow : fragments_) {
        traffic += flow->traffic();
        load.add(1, flow->load(tally.round));
    }
    load.rounds = static_cast<double>(tally.round);
    PhaseSeconds seconds = network_.seconds(traffic, load, tally.timed);
    seconds.wire = std::max(seconds.wire - hidden_seconds(tally.round, seconds.compute / load.rounds), 0.0);
    network_.report(traffic, load, seconds, tally.metrics);
    report_errors(run.rhythm.due(tally.round), tally.metrics);
}

void SharedWire::add_fragment(const Settings& settings, std::span<const Tensor> part) {
    std::vector<Tensor> tensors(part.begin(), part.end());
    std::ranges::for_each(tensors, [&](Tensor& tensor) { tensor.offset -= part.front().offset; });
    // Memory that only counts has no place, but the length tells the flow that it has weights to move.
    Batch weights = run.weights.columns(part.front().offset, total_length(tensors));
    weights.length = total_length(tensors);
    VectorFlow::Setup setup{"weights", tensors, weights, settings, run.recipe};
    setup.fragment = fragments_.size();
    const std::size_t earlier = run.memory.states().size();
    fragments_.push_back(&make_flow<SharedFlow>(setup));
    for (RunMemory::State& state : run.memory.states_after(earlier)) {
        state.name.insert(0, setup.fragment == 0 ? "" : fmt::format("fragment{}.", setup.fragment));
    }
}

double SharedWire::hidden_seconds(std::size_t round, double step_seconds) const {
    double hidden = 0;
    for (std::size_t index = 0; index < fragments_.size() && run.rhythm.overlap != 0; ++index) {
        const double all = network_.seconds(fragments_[index]->traffic(), fragments_[index]->load(round), {}).wire;
        const auto exchanges = static_cast<double>(std::max<std::size_t>(run.rhythm.exchanges(index, round), 1));
        hidden += run.rhythm.hidden_time(index, round, all / exchanges, step_seconds);
    }
    return hidden;
}

/// A round's own error and leakage are those of the fragments that it has sent.
void SharedWire::report_errors(Group due, Metrics& metrics) const {
    Recovery all{.residual_squares = std::vector<double>(run.roster.machines())};
    for (std::size_t index = 0; index < fragments_.size(); ++index) {
        Metrics own;
        fragments_[index]->report_all_but_errors(own);
        for (const auto& [name, value] : own) {
            if (name == "overflows" || name == "clipped") {
                metrics[name] += value;
            } else if (due.holds(index)) {
                metrics[name] = value;
            }
        }
        const Recovery part = fragments_[index]->recovery();
        all.round += due.holds(index) ? part.round : ErrorSquares{};
        all.accumulated += part.accumulated;
        std::ranges::transform(all.residual_squares, part.residual_squares, all.residual_squares.begin(), std::plus{});
    }
    all.report(metrics);
    if (due.count == 0) {
        metrics.erase("recovery_error");
    }
    if (weights()->link().chance_of_whole() > 0) {
        metrics.erase("accumulated_error");
    }
}

}  // namespace gradwire
