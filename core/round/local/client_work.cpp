#include <numeric>
#include <utility>
#include "core/methods/masks/schemes.h"
#include "core/round/local/local_work.h"

namespace gradwire {

ClientWork::ClientWork(const Context& context)
    : run_(context.run),
      task_(*run_.workload.task),
      weights_(*context.wire.weights()),
      wire_(context.wire),
      cohort_(run_.memory.scratch<std::uint32_t>(1, run_.roster.seated_workers())),
      totals_(run_.memory.state<double>("local.totals", cohort_.length, 2, Holding::tally)) {
    if (const std::vector<Tensor>& statistics = run_.workload.facts.statistics; !statistics.empty()) {
        statistics_ = &context.wire.add({"statistics",
                                         {{"all", {total_length(statistics)}, 0}},
                                         task_.kept_statistics(),
                                         statistics_settings(run_.settings),
                                         {&known_parts().at("weighted-mean")}});
    }
    run_.memory.keep_on_host("evaluated_examples", std::span(&evaluated_examples_, 1));
}

void ClientWork::choose(Turn& turn) {
    if (!turn.workers.empty()) {
        run_.backend.upload(turn.workers, cohort_.columns(0, turn.workers.size()));
    }
}

/// The group moves in step, and those with fewer batches stop earlier.
void ClientWork::for_each_batch(const Turn& turn, Group workers, FunctionRef<void(LocalBatch&)> work) const {
    const Roster& roster = run_.roster;
    const Batching& batching = roster.batching();
    const auto statistics_of = [&](Group group) {
        return statistics_ == nullptr ? Batch{} : statistics_->outbox().of_workers(group);
    };
    if (statistics_ != nullptr) {
        run_.backend.vectors().copy(statistics_->received().repeated(workers.count), statistics_of(workers));
    }
    const auto clients = std::span(turn.workers).subspan(workers.first, workers.count);
    std::size_t steps = 0;
    std::size_t largest = 0;
    for (const std::uint32_t worker : clients) {
        steps = std::max(steps, roster.steps_per_epoch(worker));
        largest = std::max(largest, batching.examples(roster.share(worker)));
    }
    const bool pads = run_.workload.facts.pads_batches;
    const std::uint64_t seed = RandomStream{run_.seed, Purpose::local_step, position(turn.number)}.digest();
    for (std::size_t epoch = 0; epoch < roster.epochs(); ++epoch) {
        for (std::size_t step = 0; step < steps; ++step) {
            const std::vector<std::uint32_t> sizes = transformed(clients, [&](std::uint32_t worker) {
                return position(batching.examples(roster.share(worker), step * batching.batch_size));
            });
            const auto size_of = [&](std::size_t place) -> std::size_t {
                const std::size_t size = sizes[place - workers.first];
                return pads && (size != 0 || pads_empty_batches()) ? largest : size;
            };
            const auto take_batch = [&](Group alike, std::size_t examples) {
                const auto own = std::span(sizes).subspan(alike.first - workers.first, alike.count);
                LocalBatch batch{.group = alike,
                                 .cohort = turn.workers,
                                 .cohort_on_backend = cohort_,
                                 .examples = examples,
                                 .sizes = pads ? own : decltype(own){},
                                 .epoch = epoch,
                                 .offset = step * (batching.by_epochs ? batching.batch_size : examples),
                                 .seed = seed,
                                 .statistics = statistics_of(alike),
                                 .totals = alike.own(totals_)};
                work(batch);
            };
            run_.memory.grace().check();
            run_.backend.run_round([&] { for_each_size(workers, size_of, take_batch); });
        }
    }
}

void ClientWork::finish(const Turn& turn) {
    if (statistics_ != nullptr) {
        statistics_->update(turn, 1, [&](Batch all) { run_.backend.vectors().copy(statistics_->aggregate(), all); });
    }
}

void ClientWork::gather_model(std::size_t /*round*/) {
    if (statistics_ != nullptr) {
        run_.backend.vectors().copy(task_.kept_statistics(), task_.mean_statistics());
    }
}

void ClientWork::report(Tally& tally) {
    const std::vector<double> totals = run_.backend.download(totals_);
    run_.backend.upload(std::vector<double>(totals.size()), totals_);
    const std::uint64_t examples = wire_.examples() - std::exchange(evaluated_examples_, wire_.examples());
    if (const TaskFacts& facts = run_.workload.facts; facts.epochs_per_round > 0) {
        tally.metrics["epoch"] = static_cast<double>(wire_.examples()) /
                                 static_cast<double>(std::reduce(facts.share_sizes.begin(), facts.share_sizes.end()));
        double loss = 0;
        for (std::size_t place = 0; place < totals_.count; ++place) {
            loss += totals[2 * place];
        }
        if (examples != 0 && !facts.is_convex) {
            tally.metrics["train_loss"] = facts.loss_unit * loss / static_cast<double>(examples);
        }
    }
}

}  // namespace gradwire
