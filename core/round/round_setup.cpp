#include <fmt/core.h>
#include <cmath>
#include <numeric>
#include "core/base/support/text.h"
#include "core/round/round.h"
#include "core/round/theory.h"

namespace gradwire {
namespace {

/// Stands in for the recipe's local work.
class Recorded final : public Local {
public:
    explicit Recorded(const Context& context) : work_(context.run.workload.work), flow_(context.wire.weights()) {
        for (const Part* part : context.run.recipe) {
            context.run.settings.refuse_if(part->needs_model, part->key,
                                           "which needs the model and its data, but here are only gradients.");
        }
    }

    void work_together(const Turn& turn) override {
        if (work_ && flow_ == nullptr) {
            work_(turn, {0, turn.workers.size()}, {});
        }
    }
    void work(const Turn& turn, Group workers) const override {
        if (work_) {
            work_(turn, workers, flow_->outbox().of_workers(workers));
        }
    }

private:
    const std::function<void(const Turn&, Group, Batch)>& work_;
    const VectorFlow* flow_;
};

/// The settings that have no effect on a run of this size.
std::vector<std::string> setting_notes(const RoundContext& run, bool is_lossless) {
    const Settings& settings = run.settings;
    const std::size_t rounds = run.workload.rounds;
    std::vector<std::string> notes = codec_notes(settings, run.workload.facts.weights);
    const auto note_if = [&](bool applies, const char* note) {
        if (applies) {
            notes.emplace_back(note);
        }
    };
    const auto comes_late = [&](const Value& round) { return round.number() >= static_cast<double>(rounds); };
    note_if(is_lossless && compresses(settings),
            "nothing is compressed: every tensor is below min_bytes, or would not shrink");
    note_if(settings.count_or("compression.start_round", 1) > rounds,
            settings.has("method.freeze_after") ? "nothing is compressed: freeze_after lies after the last round"
                                                : "nothing is compressed: start_round lies after the last round");
    note_if(settings.has("privacy.delta") &&
                settings.real("privacy.delta") * static_cast<double>(run.roster.workers()) >= 1,
            "privacy.delta is not below 1/clients, so it would allow one client's data to be published whole");
    note_if((settings.is("compression.compressor", "topk") || settings.is("method.name", "dgc")) &&
                (settings.is("aggregation.rule", "median") || settings.is("aggregation.rule", "trimmed-mean")),
            "this rule takes a value that was not sent for 0, so it drops what only a few senders choose");
    note_if(run.rhythm.every > rounds,
            "the workers exchange only once, after the last round: sync_every is longer than the run");
    note_if(settings.count("optimizer.schedule.warmup") > rounds, "the warm-up outlasts the run");
    note_if(std::ranges::any_of(settings.list("optimizer.schedule.rounds"), comes_late),
            "the run ends before a step of its schedule");
    return notes;
}

}  // namespace

Round::Round(const Settings& settings, Workload workload, std::uint64_t seed, RunMemory& memory, Courier& courier)
    : run_{settings, std::move(workload), seed, memory, courier},
      cadence_(RegisteredPart<Cadence>::make(run_.recipe, run_)),
      wire_(RegisteredPart<Wire>::make(run_.recipe, run_)),
      local_(run_.workload.task == nullptr && run_.workload.model == nullptr
                 ? make_part<Recorded>({run_, *wire_})
                 : RegisteredPart<Local>::make(run_.recipe, {run_, *wire_})),
      turn_{.members = indices_below<std::uint32_t>(run_.roster.machines()),
            .workers = indices_below<std::uint32_t>(run_.roster.workers()),
            .reporters = equal_reporters(run_.roster.machines())},
      weight_squares_(memory.scratch<double>(run_.weights.count, 1)) {
    wire_->complete();
    settings.refuse_if(settings.is("attack.kind", "label-flip") && !run_.workload.facts.can_flip_labels, "attack.kind",
                       "which is only for gradwire's own networks on data with classes.");
    if (has_proven_rate(settings)) {
        static_cast<void>(
            proven_rate(settings, {}, wire_->weights()->link(), run_.roster.machines()));  // It may refuse.
    }
    const std::vector<std::string> notes = setting_notes(
        run_, std::ranges::none_of(wire_->vectors(), [](const VectorFlow* flow) { return flow->link().is_lossy(); }));
    run_.notes.insert(run_.notes.begin(), notes.begin(), notes.end());
}

void Round::start() {
    if (has_proven_rate(run_.settings)) {
        run_.schedule.set_base_rate(proven_rate(run_.settings, run_.workload.task->curvature(),
                                                wire_->weights()->link(), run_.roster.machines()));
    }
}

Metrics Round::metrics(Tally tally) {
    catch_up();
    local_->report(tally);
    wire_->report(tally);
    tally.metrics["learning_rate"] = run_.schedule.rate(tally.round);
    if (const TaskFacts& facts = run_.workload.facts; facts.tokens_per_example != 0) {
        const std::size_t examples = std::reduce(facts.share_sizes.begin(), facts.share_sizes.end());
        tally.metrics["tokens"] =
            std::round(tally.metrics.at("epoch") * static_cast<double>(examples * facts.tokens_per_example));
    }
    if (run_.workload.facts.is_convex) {
        tally.metrics["bits_per_worker"] =
            8 * tally.metrics.at("bytes_up") / static_cast<double>(run_.roster.machines());
    }
    if (run_.weights) {
        run_.backend.vectors().sum_squares(run_.weights, weight_squares_);
        tally.metrics["weight_norm"] = std::sqrt(run_.backend.download(weight_squares_).front());
    }
    return std::move(tally.metrics);
}

RoundSketch Round::sketch(Tally tally) {
    RoundSketch sketch{metrics(std::move(tally)), run_.roster.machines(), turn_.members, {}, wire_->trips()};
    for (const VectorFlow* flow : wire_->vectors(turn_)) {
        for (const Channel& channel : flow->link().channels()) {
            sketch.loads.push_back(
                {channel.tensor.name, channel.length, channel.bytes_of(run_.backend, {0, turn_.members.size()})});
        }
    }
    return sketch;
}

std::string overflow_warning(const Metrics& metrics) {
    if (metrics.contains("clipped") && metrics.at("clipped") != 0) {
        return counted(static_cast<std::size_t>(metrics.at("clipped")), "value") +
               " lay beyond aggregation.bound and had to be clipped";
    }
    if (metrics.contains("underflows") && (metrics.at("underflows") != 0 || metrics.contains("overflows"))) {
        return fmt::format(
            "float16 turned {:.0f} squares into 0 and {:.0f} values into infinity. If training suffers, use float32",
            metrics.at("underflows"), metrics.contains("overflows") ? metrics.at("overflows") : 0);
    }
    if (!metrics.contains("overflows")) {
        return "";
    }
    return counted(static_cast<std::size_t>(metrics.at("overflows")), "value") +
           " overflowed 16 bits and became infinite (fp16 ends at 65,504; bf16 at 3.4e38)";
}

}  // namespace gradwire
