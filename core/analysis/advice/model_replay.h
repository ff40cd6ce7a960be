#pragma once

#include "core/analysis/advice/recorded_model.h"
#include "core/base/support/stop.h"
#include "core/runs/experiment/experiment.h"
#include "core/runs/store/store.h"

namespace gradwire {

struct ReplayJob {
    Backend& backend;
    Store* store = nullptr;  ///< If given, it keeps the results, and those that it has are not made again.
    bool rerun = false;
    const StopFlag& stop;
    std::function<void(const std::string&)> show_progress;
};

/// Sends a model's gradients through each of an experiment's runs, one tensor at a time. Where only shapes are known,
/// normal noise gives the bytes and times, and nothing is stored. Empty if it was stopped.
std::optional<std::vector<Trial>> replay_model(const RecordedModel& model, const Experiment& experiment,
                                               const ReplayJob& job);

}  // namespace gradwire
