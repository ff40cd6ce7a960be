#include "core/analysis/advice/evidence.h"

#include <fmt/core.h>

#include "core/analysis/advice/step_model.h"
#include "core/analysis/results/comparison.h"
#include "core/base/support/text.h"
#include "core/runs/choice/quality.h"
#include "core/runs/choice/trials.h"

namespace gradwire {
namespace {

/// A server's reply is compressed too, as in BytePS. Linear codecs need no setting for that.
Experiment usual_codecs(bool for_ring) {
    return parse_experiment(fmt::format(R"(name = "advice"
variant = [
  {{ name = "fp16", compression = {{ compressor = "fp16"{0} }} }},
  {{ name = "bf16", compression = {{ compressor = "bf16"{0} }} }},
  {{ name = "PowerSGD rank 1", compression = {{ compressor = "powersgd", rank = 1 }} }},
  {{ name = "PowerSGD rank 4", compression = {{ compressor = "powersgd", rank = 4 }} }},
  {{ name = "1-bit", compression = {{ compressor = "onebit", error_feedback = "vanilla"{0} }} }},
  {{ name = "top-k 1%", compression = {{ compressor = "topk", k = 0.01, error_feedback = "vanilla"{0} }} }},
  {{ name = "random-k 1%", compression = {{ compressor = "randomk", k = 0.01, error_feedback = "vanilla" }} }},
  {{ name = "dithering, 15 levels", compression = {{ compressor = "dithering", levels = 15{0} }} }},
  {{ name = "DiLoCo, 100 steps", method = {{ name = "diloco", sync_every = 100 }} }},
  {{ name = "streaming DiLoCo, 4 bits", method = {{ name = "diloco", sync_every = 100, fragments = 4, overlap = 5 }}, compression = {{ compressor = "int", bits = 4{0} }} }},
  {{ name = "SparseLoCo", method = {{ name = "sparseloco" }} }},
  {{ name = "DeMo", method = {{ name = "demo" }} }},
])",
                                        for_ring ? "" : ", two_way = true"),
                            "the usual codecs");
}

/// Gradients that are 16 bits wide already travel as they are, there and back.
Setup baseline_setup(const RecordedModel& model) {
    std::vector<std::string> assignments;
    if (model.has_16_bit_gradients()) {
        assignments = {model.dtype == "float16" ? "compression.compressor=fp16" : "compression.compressor=bf16",
                       "compression.two_way=true"};
    }
    return parse_experiment(R"(variant = [{ name = "no compression" }])", "the baseline", assignments).setups.front();
}

Candidate candidate_of(const Trial& trial, Backend& backend) {
    Candidate candidate{trial.label, trial.settings};
    Recipe stages = recipe_of(trial.settings);
    std::erase_if(stages, [](const Part* part) { return part->rank < 0; });  // Momentum is there without a codec too.
    for (const TensorTrial& one : trial.tensors) {
        RunMemory memory(backend, RunMemory::Mode::count_only);
        const Channel channel =
            std::move(make_sender_channels(trial.settings, {{one.tensor.name, one.tensor.shape}}, memory, 1).front());
        const Senders sender(channel.compressed ? stages : Recipe{},
                             {trial.settings, "", memory, 1, channel.length, Holding::alike});
        Candidate::Part part{one, channel.traits, modelled_work(channel, sender), channel.compressed};
        part.state_bytes = static_cast<double>(sum_of(memory.states(), &RunMemory::State::bytes));
        candidate.parts.push_back(std::move(part));
    }
    return candidate;
}

/// The first setup is the baseline. The advice is for the steady state, so no round travels uncompressed. A
/// method of local steps is replayed for the bytes and times of one exchange.
std::optional<Evidence> try_codecs(RecordedModel model, Experiment codecs, ReplayJob job) {
    codecs.seeds.resize(1);
    for (Setup& setup : codecs.setups) {
        if (setup.settings.has("compression.start_round")) {
            setup.settings.set("compression.start_round", Value::whole(1));
        }
        if (setup.settings.has("compression.warmup_epochs")) {
            setup.settings.set("compression.warmup_epochs", Value::whole(0));
        }
    }
    job.is_for_advice = true;
    const std::optional<std::vector<Trial>> trials = replay_model(model, codecs, job);
    if (!trials) {
        return std::nullopt;
    }
    Evidence evidence{std::move(model)};
    evidence.measured_on = job.backend.device();
    evidence.measured_on_gpu = job.backend.is_gpu();
    evidence.notes = evidence.model.notes;
    for (const Trial& trial : *trials) {
        Candidate& candidate = evidence.candidates.emplace_back(candidate_of(trial, job.backend));
        std::ranges::copy(trial_notes(evidence.model, trial), std::back_inserter(evidence.notes));
        candidate.is_baseline = evidence.candidates.size() == 1;
        candidate.settings = codecs.setups.at(evidence.candidates.size() - 1).settings;
        if (evidence.model.steps != 0 && !candidate.alters_training()) {
            candidate.accumulated_error = candidate.is_baseline ? 0 : trial.total().accumulated.relative();
        }
    }
    return evidence;
}

bool trains_data_parallel(const RunRecord& run) {
    return run.is_complete() && run.settings.is("training.mode", "data-parallel") &&
           run.settings.is("aggregation.scheme", "plain") && run.settings.has("network.topology") &&
           std::ranges::none_of(recipe_of(run.settings), [](const Part* part) {
               return part->needs_model || part->family == &reducers || part->role == Role::attack;
           });
}

RecordedModel model_of_run(const Store& store, const RunRecord& run) {
    RecordedModel model{run.experiment};
    for (const NamedArray& array : store.weights(run.id)) {
        if (!array.name.ends_with("running_mean") && !array.name.ends_with("running_var")) {
            add_tensor(model, array.name, array.shape, Place{store.path().string()});
        }
    }
    const Metrics last = store.last_metrics(run.id);
    if (model.tensors.empty() || !last.contains("modelled_compute_seconds")) {
        throw InputError(Place{store.path().string()},
                         fmt::format("run {} lacks its weights or its times. --rerun redoes it.", run.id));
    }
    model.times = StepTimes{last.at("modelled_compute_seconds") / last.at("round")};
    return model;
}

Settings::Map answers_of_run(const Settings& settings) {
    Settings::Map known;
    for (const auto& [answer, key] : {std::pair("workers-per-machine", "workers_per_node"),
                                      {"bandwidth", "bandwidth"},
                                      {"latency", "latency"},
                                      {"topology", "topology"},
                                      {"servers", "servers"},
                                      {"intra-bandwidth", "intra_bandwidth"},
                                      {"device", "device"},
                                      {"server-device", "device"}}) {
        if (const std::string full = std::string("network.") + key; settings.has(full)) {
            known[answer] = {settings.value(full).data};
        }
    }
    if (settings.has("training.workers")) {
        known["machines"] =
            Value::whole(settings.count("training.workers") / settings.count("network.workers_per_node"));
    }
    return known;
}

/// Where a packet's length depends on its values, the run's own bytes correct those of the noise.
void match_stored_bytes(Candidate& candidate, const Settings& settings, const Metrics& last) {
    if (!settings.has("training.workers") || settings.count_or("compression.start_round", 1) > 1) {
        return;
    }
    const NetworkModel network(settings, settings.count("training.workers"));
    const double senders = static_cast<double>(network.machines()) *
                           std::ceil(last.at("round") / static_cast<double>(Rhythm(settings, 0).every));
    Traffic fixed;
    Traffic varying;
    for (const Candidate::Part& part : candidate.parts) {
        Traffic& traffic = part.traits.varies ? varying : fixed;
        (part.traits.summable ? traffic.summable : traffic.gathered) +=
            static_cast<std::uint64_t>(senders * part.trial.bytes);
    }
    if (const double from_noise = network.bytes(varying).up; from_noise > 0) {
        const double ratio = (last.at("bytes_up") - network.bytes(fixed).up) / from_noise;
        for (Candidate::Part& part : candidate.parts) {
            part.trial.bytes *= part.traits.varies ? ratio : 1;
            part.trial.reply_bytes *= part.traits.varies && settings.flag("compression.two_way") ? ratio : 1;
        }
    }
}

void take_stored_results(Candidate& candidate, const Store& store, const RunGroup& group, const std::string& metric) {
    std::vector<double> errors;
    std::vector<double> qualities;
    for (const RunRecord& run : group.runs) {
        const Metrics last = store.last_metrics(run.id);
        candidate.diverged = candidate.diverged || run.status == Status::diverged;
        if (run.status == Status::finished && last.contains("accumulated_error") && last.contains(metric)) {
            errors.push_back(last.at("accumulated_error"));
            qualities.push_back(last.at(metric));
            if (errors.size() == 1) {
                match_stored_bytes(candidate, run.settings, last);
            }
        }
    }
    if (!errors.empty()) {
        candidate.accumulated_error =
            candidate.alters_training() ? std::nullopt : std::optional(Spread::of(errors).mean);
        candidate.quality = Spread::of(qualities).mean;
    }
}

}  // namespace

std::optional<Evidence> gather_evidence(const GradientFiles& files, const std::optional<Experiment>& codecs,
                                        const Question& question, const Path& store, ReplayJob job) {
    RecordedModel model = open_recorded_model(files);
    model.dtype = question.dtype.value_or(model.dtype);
    step_times_for(model, question);  // What it refuses should not wait for the replay.
    std::optional<Store> kept;
    if (model.steps != 0) {
        job.store = &kept.emplace(store, Store::Open::or_create);
    }
    Experiment tried = codecs ? *codecs : usual_codecs(question.is_ring());
    const bool is_narrow = model.has_16_bit_gradients();
    std::erase_if(tried.setups, [&](const Setup& setup) {
        const Settings& s = setup.settings;
        return (sends_everything(s) && s.is("aggregation.scheme", "plain")) ||
               (is_narrow && !takes_local_steps(s) &&
                (s.is("compression.compressor", "fp16") || s.is("compression.compressor", "bf16")));
    });
    tried.setups.insert(tried.setups.begin(), baseline_setup(model));
    if (is_narrow) {
        model.notes.push_back(fmt::format(
            "The gradients are {}, so they take 2 bytes a value without compression. --dtype says otherwise.",
            model.dtype));
    }
    return try_codecs(std::move(model), std::move(tried), job);
}

std::optional<Evidence> gather_evidence(const Store& store, const std::vector<RunRecord>& runs, const ReplayJob& job) {
    const Place place{store.path().string()};
    std::vector<RunRecord> usable;
    std::ranges::copy_if(runs, std::back_inserter(usable), trains_data_parallel);
    if (usable.empty()) {
        throw InputError(place,
                         "the advice needs finished data-parallel runs without masks, and there are none. For others, "
                         "see `gradwire plot --kind what-if`.");
    }
    const RunRecord first = usable.front();
    if (const auto other =
            std::ranges::find_if(usable, [&](const RunRecord& run) { return run.experiment != first.experiment; });
        other != usable.end()) {
        throw InputError(
            place, one_line(fmt::format(
                       "it holds several experiments, such as {} and {}. Choose one with --where experiment=NAME.",
                       first.experiment, other->experiment)));
    }
    const auto model_text = [](const RunRecord& run) {
        return run.settings.section("model").nested().toml() + run.settings.section("data").nested().toml();
    };
    std::erase_if(usable, [&](const RunRecord& run) { return model_text(run) != model_text(first); });

    std::vector<RunGroup> groups = group_runs(usable);
    const auto plain = std::ranges::find_if(
        groups, [](const RunGroup& group) { return sends_everything(group.runs.front().settings); });
    Experiment tried{first.experiment, {first.seed}};
    if (plain == groups.end()) {
        groups.insert(groups.begin(), RunGroup());
    } else {
        std::rotate(groups.begin(), plain, plain + 1);
    }
    for (const RunGroup& group : groups) {
        tried.setups.push_back(group.runs.empty()
                                   ? baseline_setup({})
                                   : Setup{group.runs.front().variant, group.label, group.runs.front().settings});
    }
    std::optional<Evidence> evidence = try_codecs(model_of_run(store, first), tried, job);
    if (evidence) {
        evidence->quality_metric = quality_metric(first.settings);
        evidence->known = answers_of_run(first.settings);
        for (std::size_t i = 0; i < groups.size(); ++i) {
            take_stored_results(evidence->candidates[i], store, groups[i], evidence->quality_metric);
        }
        const std::map<RunId, std::string> labels = run_labels(runs);
        for (const RunRecord& run : runs) {
            if (!run.is_complete()) {
                evidence->left_out.add(labels.at(run.id), "a seed has not finished");
            } else if (!trains_data_parallel(run)) {
                evidence->left_out.add(
                    labels.at(run.id),
                    "only data-parallel runs count that average gradients on a ring or a server, without masks");
            } else if (model_text(run) != model_text(first)) {
                evidence->left_out.add(labels.at(run.id),
                                       fmt::format("its model or data are not those of run {}", first.id));
            }
        }
        if (std::string note = tuning_note(usable); !note.empty()) {
            evidence->notes.push_back(std::move(note));
        }
    }
    return evidence;
}

}  // namespace gradwire
