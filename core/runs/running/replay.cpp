#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/support/text.h"
#include "core/runs/running/plan.h"
#include "core/runs/running/replay.h"

namespace gradwire {
namespace {

std::string summary_json(const ReplayResult& result, const Backend& backend) {
    Value::Table summary{{"variant", {result.label}},
                         {"seed", Value::whole(result.seed)},
                         {"rounds", Value::whole(result.recovery_errors.size())},
                         {"workers", Value::whole(result.workers)},
                         {"backend", {backend.name()}},
                         {"device", {backend.device()}},
                         {"seconds", {result.seconds}}};
    Metrics metrics = result.metrics;
    metrics.try_emplace("overflows", 0);
    for (const auto& [name, value] : metrics) {
        const bool is_count =
            metric_info(name).unit == Unit::bytes || name.ends_with("flows") || name == "rows_touched";
        summary.push_back(
            {name, is_count ? Value::whole(static_cast<std::uint64_t>(std::round(value))) : Value{value}});
    }
    Value::List errors = transformed(result.recovery_errors, [](double error) { return Value{error}; });
    summary.push_back({"recovery_error_by_round", {std::move(errors)}});
    return to_json({std::move(summary)}, true) + '\n';
}

/// Returns the memory that it needs.
std::size_t check_replay(const Recording& recording, const Setup& setup, Backend& backend) {
    try {
        RunMemory memory(backend, RunMemory::Mode::count_only);
        recording.check(setup.settings, memory);
        require_memory(memory, setup.settings.place_of("compression.compressor"));
        return memory.bytes();
    } catch (const InputError& error) {
        throw in_variant(error, setup.variant);
    }
}

}  // namespace

bool play(Round& rounds, std::size_t count, const StopFlag& stop, ReplayResult& result,
          FunctionRef<void(std::size_t)> load, FunctionRef<void()> keep) {
    result.notes = rounds.notes();
    PhaseSeconds timed;
    for (std::size_t round = 1; round <= count && !stop; ++round) {
        load(round);
        result.seconds += rounds.run_timed(round);
        rounds.collect_times(timed);
        result.metrics = rounds.metrics({round, timed});
        result.recovery_errors.push_back(result.metrics.at("recovery_error"));
        keep();
    }
    return result.recovery_errors.size() == count;
}

void read_finite(const NpyReader& file, std::size_t first, std::span<float> into, const std::string& where) {
    file.read(first, into);
    const auto bad = std::ranges::find_if(into, [](float value) { return !std::isfinite(value); });
    if (bad != into.end()) {
        file.refuse(fmt::format("{}the value at index {} is {}, but must be finite in float32.", where,
                                bad - into.begin(), *bad));
    }
}

void replay(const Experiment& experiment, const ReplayFiles& files, Backend& backend, const StopFlag& stop,
            FunctionRef<void(const ReplayResult&)> report) {
    const std::unique_ptr<Recording> recording =
        (files.touches.empty() ? open_dense_recording : open_sparse_recording)(files);
    std::ranges::for_each(experiment.setups, [&](const Setup& setup) { check_replay(*recording, setup, backend); });
    const bool several = experiment.seeds.size() * experiment.setups.size() > 1;
    std::size_t number = 0;
    for (const std::uint64_t seed : experiment.seeds) {
        for (const Setup& setup : experiment.setups) {
            ReplayResult result{setup.label, seed, several ? files.out / std::to_string(++number) : files.out};
            try {
                RunMemory memory(backend);
                if (!recording->run(setup.settings, memory, stop, result)) {
                    return;
                }
            } catch (const OutOfMemory& failure) {
                throw std::runtime_error(
                    one_line(setup.label) + ": " +
                    out_of_memory_text(check_replay(*recording, setup, backend), failure, backend));
            }
            write_file(result.folder / "summary.json", summary_json(result, backend));
            report(result);
        }
    }
}

}  // namespace gradwire
