#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

const GossipFlow& add_gossip(const Local::Context& context, bool contracts) {
    const RoundContext& run = context.run;
    Settings settings = run.settings;
    settings.set("compression.contract", {contracts});
    Recipe parts = run.recipe;
    parts.push_back(&known_parts().at("mean"));
    return dynamic_cast<GossipFlow&>(context.wire.add({"weights", run.workload.facts.weights, {}, settings, parts}));
}

}  // namespace

Gossiping::Gossiping(const Context& context, bool contracts)
    : OwnWeights(context),
      flow_(add_gossip(context, contracts)),
      squares_(run_.memory.scratch<double>(1, own_.count)) {}

void Gossiping::work(const Turn& turn, Group workers) const {
    take_step(turn, workers);
    speak(workers, flow_.outbox().of_workers(workers));
}

void Gossiping::finish(const Turn& turn) {
    for_each_worker(turn, [&](Group workers) {
        run_.clock.time(&PhaseSeconds::decode, workers.slot, own_.count, [&] { listen(workers); });
    });
}

void Gossiping::gather_model(std::size_t round) {
    OwnWeights::gather_model(round);
    if (round != 0) {
        run_.backend.vectors().add_rows(own_, Target::mean(run_.weights, own_.count));
    }
}

void Gossiping::report(Tally& tally) {
    OwnWeights::report(tally);
    run_.backend.robust().square_distances(run_.weights, own_, squares_);
    tally.metrics["consensus_distance"] =
        sum_of(run_.backend.download(squares_), std::identity{}) / static_cast<double>(own_.count);
}

Part Gossiping::part(const std::string& name, const std::string& help) {
    return {.name = name,
            .help = help,
            .key = "method.name",
            .check = check_decay,
            .family = &optimizers,
            .absorbs = {"weight-decay", "optimizer"},
            .needs_model = true,
            .alters_training = true};
}

Method Gossiping::method(Method own, const std::string& local) {
    own.options.insert(own.options.begin(), GossipGraph::option());
    own.without = {"optimizer.momentum_at", "compression.error_feedback", "compression.two_way",
                   "compression.start_round", "network.topology"};
    own.parts = {local, "graph"};
    own.fixes = one_worker_a_machine;
    return own;
}

}  // namespace gradwire
