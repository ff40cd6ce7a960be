#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

const RegisteredPart<Local> local_steps{
    LocalSteps::part("local-steps", "Steps from the server's weights x to w, and sends w − x."), make_part<LocalSteps>};

}  // namespace

void LocalSteps::check(const Settings& settings) {
    settings.refuse_if(settings.is("optimizer.weight_decay_mode", "momentum"), "optimizer.weight_decay_mode",
                       R"(whose momentum would start again every round on the clients. Use "coupled" or "plain".)");
}

LocalSteps::LocalSteps(const Context& context, float pull)
    : ClientWork(context),
      pull_(pull),
      coupled_decay_(coupled_decay(run_.settings)),
      plain_decay_(final_decay(run_.settings)),
      gradients_(run_.memory.scratch(run_.memory.slot_count(run_.roster.seated_workers()), run_.weights.length)),
      guard_(run_.settings, run_.workload.facts.weights, run_.memory, gradients_.count),
      optimizer_(make_optimizer({run_.settings,
                                 [&](const std::string& /*name*/) {
                                     return states_.emplace_back(
                                         run_.memory.scratch(gradients_.count, gradients_.length));
                                 },
                                 run_.workload.facts.weights, &run_.memory, gradients_.count})),
      steps_taken_(run_.roster.seated_workers()) {
    while (pads_empty_batches() && spared_.size() <= states_.size()) {
        spared_.push_back(run_.memory.scratch(gradients_.count, gradients_.length));
    }
}

void LocalSteps::take_step(const Turn& turn, LocalBatch& batch) const {
    VectorOps& vectors = run_.backend.vectors();
    const Group workers = batch.group;
    const Batch w = weights_.outbox().of_workers(workers);
    batch.weights = w;
    batch.gradients = workers.borrow(gradients_);
    // The task may take a plain step itself. On a GPU the rate would be an argument of a cuBLAS call, and each change
    // of it would need a new graph.
    const bool is_plain = optimizer_->is_plain() && coupled_decay_ + plain_decay_ + pull_ == 0 && !guard_.acts() &&
                          !run_.backend.is_gpu();
    batch.step = {is_plain ? w : Batch{}, turn.rate};
    if (!task_.local_gradients(batch)) {
        const std::span<std::size_t> counts = std::span(steps_taken_).subspan(workers.first, workers.count);
        std::ranges::for_each(counts, [](std::size_t& count) { ++count; });
        OwnStep step{workers, workers.slot, batch.gradients, w, turn.rate, coupled_decay_, plain_decay_, counts};
        guard_.apply(vectors, *optimizer_, step);
        if (pull_ > 0) {  // The μ·w follows with the decay.
            vectors.combine(1, batch.gradients, -pull_, weights_.received().repeated(workers.count), batch.gradients);
            step.coupled_decay += pull_;
        }
        optimizer_->step_own(vectors, step);
    }
    correct(turn, workers, w);
}

void LocalSteps::take_step_unless_empty(const Turn& turn, LocalBatch& batch) const {
    const Group workers = batch.group;
    std::vector<RowMove> resting;
    for (std::size_t row = 0; row < batch.sizes.size(); ++row) {
        if (batch.sizes[row] == 0) {
            resting.emplace_back(row, row);
        }
    }
    const auto in_use = [&](std::size_t i) {
        return i < states_.size() ? workers.borrow(states_[i]) : weights_.outbox().of_workers(workers);
    };
    for (std::size_t i = 0; i < spared_.size(); ++i) {
        run_.backend.vectors().move_rows(in_use(i), resting, workers.borrow(spared_[i]), false);
    }
    take_step(turn, batch);
    for (std::size_t i = 0; i < spared_.size(); ++i) {
        run_.backend.vectors().move_rows(workers.borrow(spared_[i]), resting, in_use(i), false);
    }
    std::ranges::for_each(resting, [&](const RowMove& move) { --steps_taken_[workers.first + move.to]; });
}

void LocalSteps::work(const Turn& turn, Group workers) const {
    VectorOps& vectors = run_.backend.vectors();
    const ConstBatch x = origin(turn, workers);
    const Batch sent = weights_.outbox().of_workers(workers);
    vectors.copy(x, sent);
    std::ranges::for_each(states_, [&](Batch state) { vectors.fill(workers.borrow(state), 0); });
    std::ranges::fill(std::span(steps_taken_).subspan(workers.first, workers.count), 0);
    for_each_batch(turn, workers, [&](LocalBatch& batch) { take_step_unless_empty(turn, batch); });
    vectors.combine(1, sent, -1, x, sent);
}

}  // namespace gradwire
