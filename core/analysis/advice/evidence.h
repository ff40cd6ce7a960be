#pragma once

#include "core/analysis/advice/question.h"
#include "core/analysis/advice/recorded_model.h"
#include "core/round/network/route_load.h"
#include "core/runs/choice/quality.h"

namespace gradwire {

/// A codec or method that the advice may pick.
struct Candidate {
    struct Part {
        TensorTrial trial;
        CodecTraits traits;
        CodecWork work;
        bool is_compressed = false;
        double state_bytes = 0;  ///< Such as its residual.
    };

    std::string label;
    Settings settings;
    std::vector<Part> parts;  ///< One for each of the model's tensors, or one for all.
    bool is_baseline = false;
    std::optional<double> accumulated_error;
    std::optional<double> quality;  ///< Where it was trained.
    bool diverged = false;

    /// Whether it is no mere codec, so that no error of its packets tells what it costs in loss.
    [[nodiscard]] bool alters_training() const {
        return any_part(recipe_of(settings), &gradwire::Part::alters_training);
    }
};

/// All that the advice needs and that takes time to find. Of the question, only the topology and the dtype change it.
struct Evidence {
    RecordedModel model;
    std::vector<Candidate> candidates;  ///< Exactly one is the baseline.
    std::string measured_on;            ///< The backend and its device.
    bool measured_on_gpu = false;
    std::string quality_metric;  ///< Set for a stored experiment.
    Settings::Map known;         ///< Answers that a stored experiment gives itself.
    std::vector<std::string> notes;
    LeftOut left_out;  ///< The stored runs that are no candidates.

    /// Of a gradient value as the user's framework would send it.
    [[nodiscard]] double value_bytes() const { return model.has_16_bit_gradients() ? 2 : 4; }
};

/// For the variants of `codecs`, or else for the usual codecs. Replays are kept in the store at `store`, which shapes
/// alone do not touch. Empty if it was stopped.
std::optional<Evidence> gather_evidence(const GradientFiles& files, const std::optional<Experiment>& codecs,
                                        const Question& question, const Path& store, ReplayJob job);

/// For the data-parallel runs of one stored experiment.
std::optional<Evidence> gather_evidence(const Store& store, const std::vector<RunRecord>& runs, const ReplayJob& job);

}  // namespace gradwire
