#include "core/analysis/advice/recorded_model.h"

#include <fmt/core.h>

#include "core/base/support/hash.h"
#include "core/base/support/text.h"
#include "core/base/support/version.h"
#include "core/round/flows/shared_flow.h"
#include "core/round/round.h"
#include "core/runs/running/plan.h"

namespace gradwire {
namespace {

using GradientReader = std::function<void(std::size_t step, std::size_t worker, std::span<float> into)>;

/// Every recorded worker is a sender, and a server replies. No topology changes the arithmetic.
Settings settings_for_replay(const Settings& given) {
    given.refuse_if(!given.is("training.mode", "data-parallel"), "training.mode",
                    "but recorded gradients go through data-parallel rounds.");
    given.refuse_if(!given.is("aggregation.scheme", "plain"), "aggregation.scheme",
                    "which masks a whole model at once. Replay one .npy file with --out, and without --db.");
    for (const Part* part : recipe_of(given)) {
        given.refuse_if(part->family == &reducers || part->role == Role::attack, part->key,
                        "which takes all tensors at once. Replay one .npy file with --out, and without --db.");
    }
    given.refuse_if(!given.has("network.topology"), "method.name",
                    "which has routes of its own. `gradwire run` gives its bytes and time.");
    Settings settings = given;
    settings.set("network.workers_per_node", Value::whole(1));
    settings.set("network.servers", Value::whole(1));
    settings.set("network.device", {std::string(device_profiles.front().name)});
    if (takes_local_steps(settings)) {  // Every step is then one exchange.
        settings.set("method.sync_every", Value::whole(1));
        settings.set("method.fragments", Value::whole(1));
        settings.set("method.overlap", Value::whole(0));
    }
    return settings;
}

std::vector<Tensor> parts_for(const RecordedModel& model, const Settings& settings) {
    if (!settings.is("compression.granularity", "model")) {
        return model.tensors;
    }
    if (total_length(model.tensors) > most_parameters) {
        settings.refuse("compression.granularity",
                        fmt::format("but one packet holds at most {} values.", most_parameters));
    }
    return {{"model", {total_length(model.tensors)}}};
}

/// A prime length, so that the rows of a matrix do not repeat.
void read_noise(std::size_t /*step*/, std::size_t /*worker*/, std::span<float> into) {
    static const std::vector<float> noise = [] {
        std::vector<float> values(1'000'003);
        for (std::size_t i = 0; i < values.size(); ++i) {
            values[i] = 0.01F * RandomStream{.purpose = Purpose::noise}.normal(i);
        }
        return values;
    }();
    for (std::size_t done = 0; done < into.size(); done += noise.size()) {
        std::copy_n(noise.begin(), std::min(noise.size(), into.size() - done), &into[done]);
    }
}

GradientReader reader_of(const RecordedModel& model, const Trial& trial, std::size_t part) {
    if (model.steps == 0) {
        return read_noise;
    }
    if (trial.tensors.size() == model.tensors.size()) {
        return [&model, part](std::size_t step, std::size_t worker, std::span<float> into) {
            model.read(part, step, worker, into);
        };
    }
    return [&model](std::size_t step, std::size_t worker, std::span<float> into) {
        for (std::size_t i = 0; i < model.tensors.size(); ++i) {
            model.read(i, step, worker, into.subspan(model.tensors[i].offset, model.tensors[i].length()));
        }
    };
}

/// Noise need not fill a large tensor to show what a codec makes of it, so only its first rows are replayed.
Tensor replayed_part(const RecordedModel& model, const Tensor& tensor) {
    constexpr std::size_t enough_values = 4'000'000;
    Tensor part{tensor.name, tensor.shape};
    const std::size_t rows = round_up(ceil_div(enough_values, tensor.length() / tensor.shape[0]), 256);
    if (model.steps == 0 && 2 * rows <= tensor.shape[0]) {
        part.shape[0] = rows;
    }
    return part;
}

/// The most that one sender's packets of a tensor take.
double packet_room(const Settings& settings, const Tensor& tensor, Backend& backend) {
    RunMemory memory(backend, RunMemory::Mode::count_only);
    return static_cast<double>(make_sender_channels(settings, {{tensor.name, tensor.shape}}, memory, 1).front().room());
}

/// Times grow with the values, and packets with their room, which is exact for those of a fixed length.
void extend_to_whole(TensorTrial& result, const Tensor& whole, const Settings& settings, Backend& backend) {
    const auto dense_bytes = [](const Tensor& tensor) {
        return static_cast<double>(sizeof(PacketHeader) + (4 * tensor.length()));
    };
    const double room = packet_room(settings, whole, backend);
    const double own_room = packet_room(settings, result.tensor, backend);
    result.bytes = result.bytes * room / own_room;
    result.reply_bytes =
        result.reply_bytes == dense_bytes(result.tensor) ? dense_bytes(whole) : result.reply_bytes * room / own_room;
    for (double* seconds : {&result.encode_seconds, &result.decode_seconds, &result.add_seconds}) {
        *seconds *= static_cast<double>(whole.length()) / static_cast<double>(result.tensor.length());
    }
}

/// One tensor under one variant. Building it takes its memory.
class TensorReplay {
public:
    TensorReplay(const RecordedModel& model, const Trial& trial, std::size_t part, RunMemory& memory)
        : backend_(memory.backend()),
          trial_(trial),
          tensor_(replayed_part(model, trial.tensors[part].tensor)),
          // Tensors of one shape must not draw the same random numbers.
          round_(trial.settings, Workload::recorded({tensor_}, trial.workers, trial.steps), trial.seed ^ (part << 40U),
                 memory),
          flow_(dynamic_cast<const SharedFlow&>(round_.flow())),
          is_lossless_(std::ranges::none_of(flow_.link().channels(false), &Channel::compressed)),
          sum_(memory.scratch(is_lossless_ ? 1 : 0, tensor_.length())),
          squares_(memory.scratch<double>(1, 1)) {}

    std::optional<TensorTrial> run(const GradientReader& read, std::span<float> buffer, const StopFlag& stop) {
        TensorTrial result{tensor_};
        for (std::size_t step = 0; step < trial_.steps; ++step) {
            for (std::size_t worker = 0; worker < trial_.workers; ++worker) {
                if (stop) {
                    return std::nullopt;
                }
                read(step, worker, buffer);
                backend_.upload(buffer, round_.gradients().row(worker));
            }
            round_.run(step + 1, true);
            if (is_lossless_) {  // The meter then does nothing, but the model's errors need these norms.
                backend_.vectors().add_rows(flow_.aggregate(), Target::add(sum_, 1));
                result.step_errors.exact += squares_of(flow_.aggregate());
            } else {
                result.step_errors += flow_.recovery().round;
            }
        }
        result.accumulated = is_lossless_ ? ErrorSquares{0, squares_of(sum_)} : flow_.recovery().accumulated;
        const Traffic traffic = flow_.traffic();
        result.bytes = static_cast<double>(traffic.summable + traffic.gathered) /
                       static_cast<double>(trial_.steps * trial_.workers);
        result.reply_bytes = static_cast<double>(traffic.replies) / static_cast<double>(trial_.steps);
        const CodecSeconds seconds = flow_.time_codec();
        result.encode_seconds = seconds.encode;
        result.decode_seconds = seconds.decode;
        result.add_seconds = seconds.add;
        return result;
    }

private:
    double squares_of(ConstBatch values) {
        backend_.vectors().sum_squares(values, squares_);
        return backend_.download(squares_).front();
    }

    Backend& backend_;
    const Trial& trial_;
    Tensor tensor_;
    Round round_;
    const SharedFlow& flow_;
    bool is_lossless_;
    Batch sum_;
    Rows<double> squares_;
};

Trial plan_trial(const RecordedModel& model, const std::string& experiment, const Setup& setup, std::uint64_t seed,
                 Backend& backend) {
    Trial trial{.recording = absolute(Path(model.name)).lexically_normal().string(),
                .experiment = experiment,
                .label = setup.label,
                .seed = seed,
                .steps = std::max<std::size_t>(model.steps, 1),
                .workers = model.steps == 0 ? 1 : model.workers,
                .device = backend.name() + ": " + backend.device()};
    try {
        trial.settings = settings_for_replay(setup.settings);
        for (const Tensor& tensor : parts_for(model, trial.settings)) {
            trial.tensors.push_back({tensor});
        }
        const auto largest =
            std::ranges::max_element(trial.tensors, {}, [](const TensorTrial& one) { return one.tensor.length(); });
        RunMemory memory(backend, RunMemory::Mode::count_only);
        const TensorReplay counted_only(model, trial, static_cast<std::size_t>(largest - trial.tensors.begin()),
                                        memory);
        require_memory(memory.bytes(), backend, Place{model.name + ", tensor " + one_line(largest->tensor.name)});
    } catch (const InputError& error) {
        throw in_variant(error, setup.variant);
    }
    trial.identity =
        fingerprint(fmt::format("{} {} {} {} {} {} {} {}", model.fingerprint, experiment, seed, trial.device,
                                program_version(), setup.label, trial.settings.section("compression").nested().toml(),
                                trial.settings.section("optimizer").nested().toml()) +
                    (trial.settings.has("method.name") ? trial.settings.section("method").nested().toml() : ""));
    return trial;
}

bool take_stored(Trial& trial, const Store& store) {
    std::vector<TensorTrial> stored = store.replayed(trial.identity);
    if (stored.size() != trial.tensors.size()) {
        return false;
    }
    for (std::size_t part = 0; part < stored.size(); ++part) {
        stored[part].tensor = trial.tensors[part].tensor;
    }
    trial.tensors = std::move(stored);
    return true;
}

/// False if it was stopped.
bool replay_part(const RecordedModel& model, Trial& trial, std::size_t part, std::vector<float>& buffer,
                 const ReplayJob& job) {
    TensorTrial& slot = trial.tensors[part];
    const auto earlier = std::span(trial.tensors).first(model.steps == 0 ? part : 0);
    const auto codec_of = [&](const Tensor& tensor) {
        return options_for(trial.settings.section("compression"), tensor.name).nested().toml();
    };
    const auto twin = std::ranges::find_if(earlier, [&](const TensorTrial& one) {
        return one.tensor.shape == slot.tensor.shape && codec_of(one.tensor) == codec_of(slot.tensor);
    });
    std::optional<TensorTrial> result;
    if (twin != earlier.end()) {
        result = *twin;
    } else {
        RunMemory memory(job.backend);
        buffer.resize(replayed_part(model, slot.tensor).length());
        result = TensorReplay(model, trial, part, memory).run(reader_of(model, trial, part), buffer, job.stop);
        if (result && buffer.size() != slot.tensor.length()) {
            extend_to_whole(*result, slot.tensor, trial.settings, job.backend);
        }
    }
    if (result) {
        result->tensor = slot.tensor;
        slot = *result;
    }
    return result.has_value();
}

}  // namespace

std::vector<std::string> trial_notes(const RecordedModel& model, const Trial& trial) {
    return transformed(codec_notes(trial.settings, model.tensors), [&](const std::string& note) {
        return one_line(fmt::format(R"(In "{}", {}.)", trial.label, note));
    });
}

std::optional<std::vector<Trial>> replay_model(const RecordedModel& model, const Experiment& experiment,
                                               const ReplayJob& job) {
    Store* const store = model.steps == 0 ? nullptr : job.store;
    std::vector<Trial> trials;
    std::vector<std::size_t> pending;
    for (const std::uint64_t seed : experiment.seeds) {
        for (const Setup& setup : experiment.setups) {
            if (!job.is_for_advice) {
                refuse_local_steps(setup.settings);
            }
            Trial& trial = trials.emplace_back(plan_trial(model, experiment.name, setup, seed, job.backend));
            if (store == nullptr || job.rerun || !take_stored(trial, *store)) {
                pending.push_back(trials.size() - 1);
            }
        }
    }
    // All variants take a tensor in turn, so that it comes from the disk only once.
    std::vector<float> buffer;
    const Stopwatch stopwatch;
    for (std::size_t part = 0; part < model.tensors.size(); ++part) {
        for (const std::size_t index : pending) {
            if (job.show_progress) {
                const double done =
                    static_cast<double>(model.tensors[part].offset) / static_cast<double>(total_length(model.tensors));
                job.show_progress(fmt::format(
                    "replaying tensor {}/{} with {}{}", part + 1, model.tensors.size(), one_line(trials[index].label),
                    done < 0.02 || model.steps == 0
                        ? ""
                        : fmt::format(", {} left", seconds_text(std::ceil(stopwatch.seconds() * (1 - done) / done)))));
            }
            if (part < trials[index].tensors.size() && !replay_part(model, trials[index], part, buffer, job)) {
                return std::nullopt;
            }
        }
    }
    for (const std::size_t index : store == nullptr ? std::vector<std::size_t>() : pending) {
        store->save_replay(trials[index]);
    }
    return trials;
}

}  // namespace gradwire
