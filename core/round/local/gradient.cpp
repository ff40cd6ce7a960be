#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

const RegisteredPart<Local> gradient{{.name = "gradient", .help = "The gradient of one batch."}, make_part<Gradient>};

}  // namespace

Gradient::Gradient(const Context& context) : run_(context.run), task_(*run_.workload.task), wire_(context.wire) {
    if (const std::vector<Tensor>& statistics = run_.workload.facts.statistics; !statistics.empty()) {
        statistics_.emplace(run_.settings, run_.roster.workers(), total_length(statistics), run_.seed, run_.memory);
    }
}

void Gradient::work(const Turn& turn, Group workers) const {
    task_.gradients(turn.number, workers, wire_.weights()->received(), wire_.weights()->outbox().of_workers(workers));
}

void Gradient::gather_model(std::size_t round) {
    if (statistics_) {
        statistics_->average(round, task_.kept_statistics(), task_.mean_statistics());
    }
}

void Gradient::report(Tally& tally) {
    const TaskFacts& facts = run_.workload.facts;
    tally.load.compute = {facts.flops_per_round * static_cast<double>(tally.round), 0};
    if (statistics_) {
        statistics_->account(ceil_div(tally.round, rounds_between_evaluations(run_.settings, run_.workload.rounds)),
                             tally.traffic, tally.load);
    }
    if (facts.epochs_per_round > 0) {
        tally.metrics["epoch"] = facts.epochs_per_round * static_cast<double>(tally.round);
    }
}

}  // namespace gradwire
