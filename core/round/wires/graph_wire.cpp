#include "core/round/flows/gossip_flow.h"
#include "core/round/parts.h"

namespace gradwire {
namespace {

/// Its one flow is a GossipFlow, which the local work adds.
class GraphWire final : public Wire {
public:
    explicit GraphWire(const RoundContext& context)
        : Wire(context),
          graph_(run.settings, run.roster.workers()),
          network_(run.settings, run.roster.workers(),
                   Peers{static_cast<double>(graph_.degree()), 0, graph_.degree() == 0 ? 0.0 : 1.0}) {
        run.courier.deal(run.roster.workers(), false);
    }

    VectorFlow& add(const VectorFlow::Setup& setup) override {
        return *(flow_ = &make_flow<GossipFlow>(setup, graph_));
    }

    void report(Tally& tally) const override {
        Traffic traffic = tally.traffic;
        traffic += flow_->traffic();
        Load load = tally.load;
        load.add(static_cast<double>(tally.round), flow_->round_load());
        network_.report(traffic, load, network_.seconds(traffic, load, tally.timed), tally.metrics);
        flow_->report_all_but_errors(tally.metrics);
    }

private:
    GossipGraph graph_;
    NetworkModel network_;
    GossipFlow* flow_ = nullptr;
};

const RegisteredPart<Wire> graph_wire{
    {.name = "graph",
     .help = "Each worker sends its packets to its neighbours.",
     .key = "method.name",
     .lacks = {{Asset::server, "a graph of workers has none."},
               {Asset::all_updates, "on a graph a worker hears only its neighbours."}},
     .absorbs = {"mean"}},
    make_part<GraphWire>};

}  // namespace
}  // namespace gradwire
