#include "core/round/local/local_work.h"

namespace gradwire {

OwnWeights::OwnWeights(const Context& context)
    : Gradient(context),
      own_(state("weights")),
      coupled_decay_(coupled_decay(run_.settings)),
      plain_decay_(final_decay(run_.settings)),
      gradients_(run_.memory.scratch(run_.memory.slot_count(own_.count), own_.length)),
      guard_(run_.settings, run_.workload.facts.weights, run_.memory, gradients_.count),
      optimizer_(make_optimizer({run_.settings, [&](const std::string& name) { return state(name); },
                                 run_.workload.facts.weights, &run_.memory, gradients_.count})),
      counts_(own_.count) {}

Batch OwnWeights::state(const std::string& name) const {
    return run_.memory.state("worker." + name, run_.roster.workers(), run_.weights.length, Holding::by_sender);
}

void OwnWeights::for_each_worker(const Turn& turn, FunctionRef<void(Group)> work) const {
    run_.courier.for_each_own(run_.memory, turn.members, run_.roster.per_machine(), work);
}

void OwnWeights::take_step(const Turn& turn, Group workers) const {
    run_.memory.grace().check();
    VectorOps& vectors = run_.backend.vectors();
    OwnStep step{workers,
                 workers.first,
                 workers.borrow(gradients_),
                 workers.own(own_),
                 turn.rate,
                 coupled_decay_,
                 plain_decay_,
                 std::span(counts_).first(workers.count)};
    if (turn.number == 1) {
        vectors.copy(run_.weights.repeated(workers.count), step.weights);
    }
    task_.gradients(turn.number, workers, step.weights, step.gradients);
    guard_.apply(vectors, *optimizer_, step);
    optimizer_->step_own(vectors, step);
}

}  // namespace gradwire
