#include "core/running/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/formats/npy.h"
#include "core/running/plan.h"
#include "core/support/text.h"
#include "core/training/batching.h"
#include "core/training/pipeline.h"

namespace gradwire {
namespace {

Pipeline::Size size_of_recording(const NpyReader& gradients) {
    const Shape& shape = gradients.shape();
    if (shape.size() < 3 || element_count(shape) == 0) {
        gradients.refuse(
            fmt::format("its shape is {}, but must be [rounds, workers, n] or [rounds, workers, rows, "
                        "columns], with no side of 0.",
                        shape_text(shape)));
    }
    const Tensor tensor{"tensor", {shape.begin() + 2, shape.end()}, 0};
    if (tensor.length() > most_parameters || shape[1] > 65536) {
        gradients.refuse(fmt::format("its shape is {}, but the limits are 65536 workers and {} values a tensor.",
                                     shape_text(shape), most_parameters));
    }
    return {{tensor}, shape[1], shape[0]};
}

void read_finite(const NpyReader& file, std::size_t first, std::span<float> into, const std::string& where) {
    file.read(first, into);
    const auto bad = std::ranges::find_if(into, [](float value) { return !std::isfinite(value); });
    if (bad != into.end()) {
        file.refuse(fmt::format("{}the value at index {} is {}, but must be finite in float32.", where,
                                bad - into.begin(), *bad));
    }
}

std::vector<float> read_initial(const Path& path, const Tensor& tensor) {
    std::vector<float> weights(tensor.length());
    if (!path.empty()) {
        const NpyReader file(path);
        if (file.shape() != tensor.shape && file.shape() != Shape{tensor.length()}) {
            file.refuse(fmt::format("its shape is {}, but each gradient's is {}.", shape_text(file.shape()),
                                    shape_text(tensor.shape)));
        }
        read_finite(file, 0, weights, "");
    }
    return weights;
}

std::string summary_json(const ReplayResult& result, const Pipeline::Size& size, const Backend& backend,
                         Value::List errors) {
    Value::Table summary{{"variant", {result.label}},           {"seed", Value::whole(result.seed)},
                         {"rounds", Value::whole(size.rounds)}, {"workers", Value::whole(size.workers)},
                         {"backend", {backend.name()}},         {"device", {backend.device()}},
                         {"seconds", {result.seconds}}};
    Metrics metrics = result.metrics;
    metrics.try_emplace("overflows", 0);
    for (const auto& [name, value] : metrics) {
        const bool is_count = name.starts_with("bytes_") || name == "overflows";
        summary.push_back(
            {name, is_count ? Value::whole(static_cast<std::uint64_t>(std::round(value))) : Value{value}});
    }
    summary.push_back({"recovery_error_by_round", {std::move(errors)}});
    return to_json({std::move(summary)}, true) + '\n';
}

class Replayer {
public:
    Replayer(const ReplayFiles& files, Backend& backend)
        : backend_(backend),
          gradients_(files.gradients),
          size_(size_of_recording(gradients_)),
          initial_(read_initial(files.initial, size_.tensors.front())) {}

    /// Returns the memory that it needs.
    std::size_t check(const Setup& setup) const {
        try {
            if (is_federated(setup.settings)) {
                setup.settings.refuse("training.mode",
                                      "but replay sends recorded gradients through data-parallel rounds.");
            }
            RunMemory memory(backend_, RunMemory::Mode::count_only);
            const Pipeline pipeline(setup.settings, size_, 0, memory);
            require_memory(memory.bytes(), backend_, setup.settings.place_of("compression.compressor"));
            return memory.bytes();
        } catch (const InputError& error) {
            throw in_variant(error, setup.variant);
        }
    }

    /// False if it was stopped.
    bool run(const Setup& setup, const StopFlag& stop, ReplayResult& result) const {
        RunMemory memory(backend_);
        Pipeline pipeline(setup.settings, size_, result.seed, memory);
        result.notes = pipeline.notes();
        backend_.upload(initial_, pipeline.weights());
        make_folder(result.folder);
        OutputFile aggregates(result.folder / "aggregate.npy");
        aggregates.write(npy_header({size_.rounds, initial_.size()}));
        Value::List errors;
        PhaseSeconds timed;
        for (std::size_t round = 1; round <= size_.rounds; ++round) {
            if (stop) {
                return false;
            }
            load_round(round, pipeline.exchange().gradients());
            result.seconds += pipeline.replay(round);
            pipeline.exchange().clock().collect(timed);
            result.metrics = pipeline.metrics(round, 0, timed);
            errors.push_back({result.metrics.at("recovery_error")});
            write_values(aggregates, pipeline.exchange().aggregate());
        }
        OutputFile parameters(result.folder / "parameters.npy");
        parameters.write(npy_header({initial_.size()}));
        write_values(parameters, pipeline.weights());
        aggregates.commit();
        parameters.commit();
        write_file(result.folder / "summary.json", summary_json(result, size_, backend_, std::move(errors)));
        return true;
    }

private:
    void load_round(std::size_t round, Batch into) const {
        std::vector<float> values(initial_.size());
        for (std::size_t worker = 0; worker < size_.workers; ++worker) {
            read_finite(gradients_, (((round - 1) * size_.workers) + worker) * values.size(), values,
                        fmt::format("in the gradient [{}, {}], ", round - 1, worker));
            backend_.upload(values, into.row(worker));
        }
    }

    void write_values(OutputFile& file, ConstBatch values) const {
        const std::vector<float> host = backend_.download(values);
        file.write(std::as_bytes(std::span(host)));
    }

    Backend& backend_;
    NpyReader gradients_;
    Pipeline::Size size_;
    std::vector<float> initial_;
};

}  // namespace

void replay(const Experiment& experiment, const ReplayFiles& files, Backend& backend, const StopFlag& stop,
            FunctionRef<void(const ReplayResult&)> report) {
    const Replayer replayer(files, backend);
    std::ranges::for_each(experiment.setups, [&](const Setup& setup) { replayer.check(setup); });
    const bool several = experiment.seeds.size() * experiment.setups.size() > 1;
    std::size_t number = 0;
    for (const std::uint64_t seed : experiment.seeds) {
        for (const Setup& setup : experiment.setups) {
            ReplayResult result{setup.label, seed, several ? files.out / std::to_string(++number) : files.out};
            try {
                if (!replayer.run(setup, stop, result)) {
                    return;
                }
            } catch (const OutOfMemory& failure) {
                throw std::runtime_error(one_line(setup.label) + ": " +
                                         out_of_memory_text(replayer.check(setup), failure, backend));
            }
            report(result);
        }
    }
}

}  // namespace gradwire
