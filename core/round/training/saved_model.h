#pragma once

#include "core/base/support/array_source.h"
#include "core/base/support/error.h"
#include "core/data/formats/array_file.h"
#include "core/data/graph/graph.h"
#include "core/models/embedding/model.h"
#include "core/round/tables/parameter.h"

namespace gradwire {

/// What a file of weights is about.
struct ModelParts {
    std::vector<Parameter*> parameters;
    std::vector<NamedArray>* constants;  ///< The model's own.
    std::string origin;                  ///< Names the model and its data, which give the rows their meaning.
    const Examples* data;
};

/// The names of the rows, relations and classes. Empty if the data has none.
Value describe_rows(const Examples& data);

/// Whole tables and tensors, perhaps with their optimizer's state and its history.
std::vector<ArraySource> gather(const ModelParts& model, const std::optional<History>& with_state);

/// The arrays of a file that gather() made, or of one with the values alone, matched to a run's model. Where both
/// name their rows, those go by name.
class SavedModel {
public:
    /// Refuses a file that lacks values, or has arrays that belong to no parameter. Both arguments must outlive it.
    SavedModel(const SavedWeights& weights, const ModelParts& model, const Place& file);

    /// Of no rounds if it lacks any state that the optimizer keeps, and none is then used.
    [[nodiscard]] const History& history() const { return history_; }
    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
    /// Whether load() leaves some rows as they are.
    [[nodiscard]] bool lacks_rows() const { return !moves_.empty(); }
    [[nodiscard]] std::string fingerprint() const;
    void load() const;

private:
    struct Match {
        Parameter* parameter;
        const Parameter::Array* array;
        const NamedArray* saved;
    };

    /// Per row of the model: that of its name in the file, if there is one.
    struct Move {
        static constexpr std::size_t absent = SIZE_MAX;

        std::size_t saved_rows;
        std::vector<std::size_t> sources;
    };

    void match_names(const Value& saved_names, const ModelParts& model, const Place& file);
    void match_parameters(const std::vector<NamedArray>& arrays, const ModelParts& model, const Place& file);

    std::vector<Match> matches_;
    std::vector<std::pair<NamedArray*, const NamedArray*>> constants_;
    History history_;
    std::map<const Parameter*, Move> moves_;  ///< Of the tables whose names differ.
    std::vector<std::string> notes_;
};

}  // namespace gradwire
