#include "core/round/federated/local_training.h"

namespace gradwire {
namespace {

float decay_in_mode(const Settings& settings, std::string_view mode) {
    return settings.is("optimizer.weight_decay_mode", mode) ? settings.single("optimizer.weight_decay") : 0;
}

}  // namespace

LocalTraining::LocalTraining(const RoundsContext& context, const Roster& roster)
    : backend_(context.memory.backend()),
      task_(context.task),
      roster_(roster),
      seed_(context.seed),
      sends_gradient_(context.settings.is("federated.algorithm", "fedsgd")),
      coupled_decay_(decay_in_mode(context.settings, "coupled")),
      plain_decay_(decay_in_mode(context.settings, "plain")),
      momentum_(sends_gradient_ ? 0 : context.settings.single("optimizer.momentum")),
      nesterov_(context.settings.flag("optimizer.nesterov")),
      mu_(context.settings.has("federated.mu") ? context.settings.single("federated.mu") : 0),
      cohort_(context.memory.scratch<std::uint32_t>(1, roster.per_round())),
      totals_(context.memory.state<double>("local.totals", roster.per_round(), 2, Holding::tally)) {
    const std::size_t length = total_length(context.facts.weights);
    const std::size_t slot_count = backend_.slot_count(roster.per_round());
    if (!sends_gradient_) {
        gradients_ = context.memory.scratch(slot_count, length);
    }
    if (momentum_ > 0) {
        velocities_ = context.memory.scratch(slot_count, length);
    }
    if (context.settings.is("federated.algorithm", "scaffold")) {
        controls_ = context.memory.state("local.controls", roster.clients(), length, Holding::by_sender);
    }
}

void LocalTraining::seat(std::span<const std::uint32_t> cohort) {
    backend_.upload(cohort, cohort_.columns(0, cohort.size()));
}

/// On a GPU the rate would be an argument of a cuBLAS call, and each change of it would need a new graph.
bool LocalTraining::offers_step() const {
    return !sends_gradient_ && coupled_decay_ + plain_decay_ + momentum_ + mu_ == 0 && !backend_.is_gpu();
}

bool LocalTraining::find_gradients(const Round& round, LocalBatch batch) const {
    batch.cohort = round.cohort;
    batch.cohort_on_backend = cohort_;
    batch.seed = RandomStream{seed_, Purpose::local_step, static_cast<std::uint32_t>(round.number)}.digest();
    batch.statistics = batch.group.own(round.new_statistics);
    batch.totals = batch.group.own(totals_);
    return task_.local_gradients(batch);
}

/// One step of torch.optim.SGD on w, with FedProx's or SCAFFOLD's term.
void LocalTraining::descend(const Round& round, Group group, bool has_stepped) const {
    VectorOps& vectors = backend_.vectors();
    const Batch w = group.own(round.weight_changes);
    const Batch g = group.borrow(gradients_);
    if (mu_ > 0) {  // The μ·w of μ·(w − x) follows with the decay.
        vectors.combine(1, g, -mu_, round.weights.repeated(group.count), g);
    }
    if (const float decay = coupled_decay_ + mu_; decay > 0 || velocities_) {
        vectors.form_update({g, decay > 0 ? w : Batch{}, decay, group.borrow(velocities_), momentum_, nesterov_, g});
    }
    if (!has_stepped) {
        vectors.combine(1 - (round.rate * plain_decay_), w, -round.rate, g, w);
    }
    if (controls_) {  // Outside momentum, where the variates could blow up.
        vectors.combine(1, w, -round.rate, group.own(round.control_changes), w);
    }
}

/// The group moves in step. Its first client has the most batches, and the others stop earlier.
void LocalTraining::take_steps(const Round& round, Group group) const {
    const Batching& batching = roster_.batching();
    for (std::size_t epoch = 0; epoch < roster_.epochs(); ++epoch) {
        for (std::size_t step = 0; step < roster_.steps_per_epoch(round.cohort[group.first]); ++step) {
            const auto size_of = [&](std::size_t place) {
                return batching.examples(roster_.share(round.cohort[place]), step * batching.batch_size);
            };
            const auto take_step = [&](Group alike, std::size_t examples) {
                LocalBatch batch{.group = alike,
                                 .examples = examples,
                                 .epoch = epoch,
                                 .offset = step * (batching.by_epochs ? batching.batch_size : examples)};
                const Batch own = alike.own(round.weight_changes);
                batch.weights = sends_gradient_ ? round.weights.repeated(alike.count) : own;
                batch.gradients = sends_gradient_ ? own : alike.borrow(gradients_);
                batch.step = {offers_step() ? own : Batch{}, round.rate};
                const bool has_stepped = find_gradients(round, batch);
                if (!sends_gradient_) {
                    descend(round, alike, has_stepped);
                }
            };
            backend_.run_round([&] { for_each_size(group, size_of, take_step); });
        }
    }
}

void LocalTraining::train(const Round& round, Group group) const {
    VectorOps& vectors = backend_.vectors();
    const ConstBatch x = round.weights.repeated(group.count);
    const Batch sent = group.own(round.weight_changes);
    vectors.copy(round.statistics.repeated(group.count), group.own(round.new_statistics));
    if (sends_gradient_) {
        take_steps(round, group);
        if (coupled_decay_ > 0) {
            vectors.combine(1, sent, coupled_decay_, x, sent);
        }
        return;
    }
    vectors.copy(x, sent);
    vectors.fill(group.borrow(velocities_), 0);
    for (std::size_t place = group.first; place < group.first + group.count && controls_; ++place) {
        // Until the steps are done, this row holds c − cᵢ.
        vectors.combine(1, round.control, -1, control_of(round.cohort[place]), round.control_changes.row(place));
    }
    take_steps(round, group);
    vectors.combine(1, sent, -1, x, sent);
    for (std::size_t place = group.first; place < group.first + group.count && controls_; ++place) {
        // Δcᵢ = −c + (x − w)/(Kη)
        const auto steps = static_cast<float>(roster_.steps(round.cohort[place]));
        vectors.combine(-1, round.control, -1 / (steps * round.rate), round.weight_changes.row(place),
                        round.control_changes.row(place));
    }
}

double LocalTraining::take_loss() {
    const std::vector<double> totals = backend_.download(totals_);
    backend_.upload(std::vector<double>(totals.size()), totals_);
    double loss = 0;
    for (std::size_t place = 0; place < totals_.count; ++place) {
        loss += totals[2 * place];
    }
    return loss;
}

}  // namespace gradwire
