#pragma once

#include <any>
#include <map>

#include "core/base/settings/settings.h"
#include "core/data/dataset.h"
#include "core/data/formats/array_file.h"
#include "core/data/graph/graph.h"
#include "core/data/text/corpus.h"

namespace gradwire {

/// The files that runs read. Each is read once, on first use, and shared by all runs of an experiment.
class Inputs {
public:
    const Dataset& dataset(const std::string& name);
    /// The data that a run's settings name.
    const Dataset& dataset_for(const Settings& settings);
    /// Stands in for the files of that name.
    void provide(const std::string& name, Dataset data) { datasets_.insert_or_assign(name, std::move(data)); }
    const SavedWeights& weights(const Path& path);

    const Corpus& corpus(const Settings& settings);

    const LabelledGraph& graph(const Settings& settings);
    const Triples& triples(const Settings& settings);
    const Ratings& ratings(const Settings& settings);

    /// What the calling program brings, such as a PyTorch model.
    std::any guest;

private:
    std::map<std::string, Dataset> datasets_;
    std::map<Path, SavedWeights> weights_;
    std::map<std::string, Corpus> corpora_;
    std::map<std::string, LabelledGraph> graphs_;
    std::map<std::string, Triples> triples_;
    std::map<std::string, Ratings> ratings_;
};

}  // namespace gradwire
