#include "core/data/inputs.h"

#include "core/data/arrays/array_data.h"
#include "core/data/speech.h"
#include "core/data/speech_files.h"
#include "core/data/tables/table.h"

namespace gradwire {
namespace {

template <class Data>
const Data& loaded_once(std::map<std::string, Data>& known, const Settings& settings, Data (*load)(const Settings&)) {
    const Settings data = settings.section("data");
    const std::string source = data.nested().toml();
    if (!known.contains(source)) {
        known.emplace(source, load(data));
    }
    return known.at(source);
}

}  // namespace

const LabelledGraph& Inputs::graph(const Settings& settings) {
    return loaded_once(graphs_, settings, load_labelled_graph);
}
const Triples& Inputs::triples(const Settings& settings) { return loaded_once(triples_, settings, load_triples); }
const Ratings& Inputs::ratings(const Settings& settings) { return loaded_once(ratings_, settings, load_ratings); }

const Dataset& Inputs::dataset(const std::string& name) {
    if (!datasets_.contains(name)) {
        datasets_.emplace(name, load_idx_folder(data_folder() / name));
    }
    return datasets_.at(name);
}

const Dataset& Inputs::dataset_for(const Settings& settings) {
    const Settings data = settings.section("data");
    if (!data.has("path")) {
        return data.is("name", "synthetic-words")
                   ? cached("synthetic-words", [&] { return make_synthetic_words(data); })
                   : dataset(data.text("name"));
    }
    std::string source;
    for (const char* key : {"path", "test_path", "format", "label", "client", "ignore", "header"}) {
        source += (data.has(key) ? data.value(key).toml() : "") + '\n';
    }
    return cached(source, [&] {
        const Path path = data.text("path");
        if (const std::string format = array_format(data); !format.empty()) {
            return load_array_data(data, format);
        }
        std::error_code ignored;
        const bool is_speech = data.is("format", "speech") ||
                               (data.is("format", "auto") &&
                                (is_directory(path, ignored) ? has_recordings(path) : is_named_as_audio(path)));
        return is_speech ? load_speech(data) : load_table(data);
    });
}

const Dataset& Inputs::cached(const std::string& source, FunctionRef<Dataset()> load) {
    if (!datasets_.contains(source)) {
        datasets_.emplace(source, load());
    }
    return datasets_.at(source);
}

const SavedWeights& Inputs::weights(const Path& path) {
    if (!weights_.contains(path)) {
        weights_.emplace(path, read_safetensors(path));
    }
    return weights_.at(path);
}

}  // namespace gradwire
