#pragma once

#include <functional>
#include <optional>

#include "core/base/support/stop.h"
#include "core/data/formats/array_file.h"
#include "core/runs/experiment/experiment.h"
#include "core/runs/store/store.h"

namespace gradwire {

/// One worker's step without any exchange.
struct StepTimes {
    double pass_seconds = 0;    ///< One forward and backward pass.
    double update_seconds = 0;  ///< What follows the exchange, such as the optimizer's step.
    std::size_t accumulation = 1;
    /// Per tensor: how long before the end of the last pass its gradient is ready. Empty if that is not known.
    std::vector<double> lead_seconds;
};

/// What is known of a user's model. Opening one reads no gradient.
struct RecordedModel {
    std::string name;
    std::string fingerprint;  ///< Of its files' places, sizes and times.
    std::vector<Tensor> tensors;
    std::size_t steps = 0;  ///< 0 for shapes alone.
    std::size_t workers = 0;
    /// Refuses values that are not finite.
    std::function<void(std::size_t tensor, std::size_t step, std::size_t worker, std::span<float> into)> read;

    std::optional<StepTimes> times;
    std::string device;             ///< As PyTorch calls it; empty if it is not known.
    std::string dtype = "float32";  ///< In which its gradients travel without compression.
    std::vector<std::string> notes;

    [[nodiscard]] bool has_16_bit_gradients() const { return dtype == "float16" || dtype == "bfloat16"; }
};

struct GradientFiles {
    /// The recorder's folder, a JSON file of shapes, or files of arrays that are one step each, or a folder of such.
    std::vector<Path> paths;
    /// Every array is [steps, workers, …], as that of a .npy file with 3 sides or more always is.
    bool stacked = false;
    bool shapes_only = false;
};

RecordedModel open_recorded_model(const GradientFiles& files);

// For the readers.

inline constexpr std::size_t most_recorded_tensors = 100'000;

/// Leaves out a tensor without values, and refuses one that is too large. Returns whether it was added.
bool add_tensor(RecordedModel& model, const std::string& name, const Shape& shape, const Place& place);
/// `files` holds the workers of the first step, then those of the second, and so on.
void take_gradients_from(const std::vector<Path>& files, std::size_t workers, RecordedModel& model);

/// Empty if the recorder has not written there.
std::vector<Path> recorder_manifests(const Path& folder);
RecordedModel read_recorder_folder(const Path& folder, bool shapes_only);
RecordedModel read_shape_list(const Path& file);

// model_replay.cpp
struct ReplayJob {
    Backend& backend;
    Store* store = nullptr;  ///< If given, it keeps the results, and those that it has are not made again.
    bool rerun = false;
    const StopFlag& stop;
    std::function<void(const std::string&)> show_progress;
    bool is_for_advice = false;  ///< Only then may a gradient stand in for the change of local steps.
};

std::vector<std::string> trial_notes(const RecordedModel& model, const Trial& trial);

/// Sends a model's gradients through each of an experiment's runs, one tensor at a time. Where only shapes are known,
/// normal noise gives the bytes and times, and nothing is stored. Empty if it was stopped.
std::optional<std::vector<Trial>> replay_model(const RecordedModel& model, const Experiment& experiment,
                                               const ReplayJob& job);

}  // namespace gradwire
