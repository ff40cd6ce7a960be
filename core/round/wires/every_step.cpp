#include "core/round/flows/shared_flow.h"
#include "core/round/parts.h"

namespace gradwire {
namespace {

/// Parameter servers, or a ring. docs/network.md has the formulas.
class SharedWire final : public Wire {
public:
    explicit SharedWire(const RoundContext& context)
        : Wire(context),
          network_(run.settings, run.roster.workers()),
          flow_(make_flow<SharedFlow>(
              VectorFlow::Setup{"weights", run.workload.facts.weights, run.weights, run.settings, run.recipe})) {
        run.courier.deal(run.roster.machines(), !network_.is_ring());
    }

    void report(Tally& tally) const override {
        Traffic traffic = flow_.traffic();
        traffic += tally.traffic;
        Load load = flow_.load(tally.round);
        load.add(1, tally.load);
        tally.metrics.merge(wire_metrics(network_.bytes(traffic), network_.seconds(traffic, load, tally.timed)));
        network_.wire_load(traffic, load).report(tally.metrics);
        if (traffic.intra != 0) {
            tally.metrics["bytes_intra"] = static_cast<double>(traffic.intra);
        }
        flow_.report(tally.metrics);
    }

private:
    NetworkModel network_;
    const SharedFlow& flow_;
};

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
}  // namespace gradwire
