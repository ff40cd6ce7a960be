#include "core/data/inputs.h"

#include "core/data/arrays/array_data.h"
#include "core/data/speech.h"
#include "core/data/tables/table.h"

namespace gradwire {
namespace {

template <class Known, class Load>
const auto& loaded_once(Known& known, const typename Known::key_type& source, const Load& load) {
    const auto found = known.find(source);
    return (found != known.end() ? found : known.emplace(source, load()).first)->second;
}

template <class Data>
const Data& examples_for(std::map<std::string, Data>& known, const Settings& settings, Data (*load)(const Settings&)) {
    const Settings data = settings.section("data");
    return loaded_once(known, data.nested().toml(), [&] { return load(data); });
}

std::string source_of(const Settings& data, std::initializer_list<const char*> keys) {
    std::string source;
    for (const char* key : keys) {
        source += (data.has(key) ? data.value(key).toml() : "") + '\n';
    }
    return source;
}

}  // namespace

const Corpus& Inputs::corpus(const Settings& settings) {
    const Settings data = settings.section("data");
    return loaded_once(
        corpora_,
        source_of(data, {"name", "path", "test_path", "tokenizer", "text_field", "client", "partition", "vocabulary"}),
        [&] { return load_corpus(data); });
}

const LabelledGraph& Inputs::graph(const Settings& settings) {
    return examples_for(graphs_, settings, load_labelled_graph);
}
const Triples& Inputs::triples(const Settings& settings) { return examples_for(triples_, settings, load_triples); }
const Ratings& Inputs::ratings(const Settings& settings) { return examples_for(ratings_, settings, load_ratings); }

const Dataset& Inputs::dataset(const std::string& name) {
    return loaded_once(datasets_, name, [&] { return load_idx_folder(data_folder() / name); });
}

const Dataset& Inputs::dataset_for(const Settings& settings) {
    const Settings data = settings.section("data");
    if (!data.has("path")) {
        return data.is("name", "synthetic-words")
                   ? loaded_once(datasets_, "synthetic-words", [&] { return make_synthetic_words(data); })
                   : dataset(data.text("name"));
    }
    const std::string source =
        source_of(data, {"path", "test_path", "format", "label", "client", "ignore", "header", "task"});
    return loaded_once(datasets_, source, [&] {
        const Path path = data.text("path");
        if (const std::string format = array_format(data); !format.empty()) {
            return load_array_data(data, format);
        }
        const bool is_speech =
            data.is("format", "speech") ||
            (data.is("format", "auto") && (is_folder(path) ? has_recordings(path) : is_named_as_audio(path)));
        data.refuse_if(is_speech && data.is("task", "regression"), "task", "but recordings are labelled with words.");
        return is_speech ? load_speech(data) : load_table(data);
    });
}

const SavedWeights& Inputs::weights(const Path& path) {
    return loaded_once(weights_, path, [&] { return read_safetensors(path); });
}

}  // namespace gradwire
