#include "core/analysis/own_data/preview.h"

#include <fmt/core.h>

#include <set>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/inputs.h"
#include "core/data/speech.h"
#include "core/runs/experiment/experiment.h"
#include "core/runs/store/store.h"

namespace gradwire {
namespace {

constexpr std::size_t most_listed = 200;

std::string plain_ending(const Path& path) { return ending_of(without_gz(path)); }

std::string data_table(const DataChoice& choice) {
    const Path name = (choice.path / "").lexically_normal().parent_path().filename();
    std::string text =
        fmt::format("name = {}\nseeds = [1, 2]\n\n[data]\npath = {}\n",
                    Value{name.empty() || name.native().size() > 200 ? "own data" : one_line(name.string())}.toml(),
                    Value{choice.path.string()}.toml());
    if (choice.kind != DataChoice::Kind::text) {
        text += choice.kind == DataChoice::Kind::number ? "task = \"regression\"\n" : "";
        text += choice.label.empty() ? "" : "label = " + Value{choice.label}.toml() + '\n';
        text += choice.client.empty() ? "" : "client = " + Value{choice.client}.toml() + "\npartition = \"natural\"\n";
    }
    return text;
}

/// Small enough to end within a minute or so.
std::string rest_of_experiment(const DataChoice& choice, std::size_t examples) {
    const std::string compressed = R"(
[network]
bandwidth = "100 Mbit/s"

[[variant]]
name = "uncompressed"

[[variant]]
name = "top-k 5%"
compression = { compressor = "topk", k = 0.05, error_feedback = "vanilla", two_way = true }
)";
    const std::string diloco = "\n[[variant]]\nname = \"DiLoCo\"\nmethod = { name = \"diloco\", sync_every = 10 }\n";
    const std::string adam = "\n[optimizer]\nname = \"adamw\"\nlearning_rate = 0.003\n";
    if (choice.kind == DataChoice::Kind::text) {
        return "\n[model]\nname = \"gpt\"\ndepth = 2\nheads = 4\nwidth = 64\ncontext = 32\n\n[training]\nworkers = "
               "4\nrounds = 400\nevaluate_every = 20\n" +
               adam + compressed + diloco;
    }
    const std::string model = "\n[model]\nname = \"mlp\"\nhidden = [64]\n\n[training]\n";
    if (!choice.client.empty()) {
        return model +
               "mode = \"federated\"\nbatch_size = 16\nrounds = 40\nevaluate_every = 2\n\n[optimizer]\nlearning_rate = "
               "0.02\n" +
               compressed;
    }
    const std::size_t workers = std::clamp<std::size_t>(examples / 8, 1, 4);
    return model +
           fmt::format("workers = {}\nbatch_size = {}\nrounds = 400\nevaluate_every = 10\n", workers,
                       std::clamp<std::size_t>(examples / workers / 2, 1, 32)) +
           adam + compressed + diloco;
}

void describe_text(const Corpus& corpus, DataPreview& preview) {
    preview.summary = fmt::format(
        "A text of {}, with {} different ones.",
        counted(corpus.train.count(), corpus.tokenizer == "characters" ? "character" : "token"), corpus.vocabulary);
    preview.table = {{{"token", true}, {"character"}}, {}, corpus.notes};
    for (std::size_t token = 0; token < std::min(corpus.characters.size(), most_listed); ++token) {
        preview.table.rows.push_back({std::to_string(token), corpus.characters[token] == "\n"
                                                                 ? "a new line"
                                                                 : Value{corpus.characters[token]}.toml()});
    }
}

std::vector<std::size_t> first_examples(const Dataset& data) {
    return indices_below(std::min<std::size_t>(data.train_count, 4));
}

/// `feature` is the column's first.
std::string first_values(const Dataset& data, const FeatureColumn& column, std::size_t feature) {
    const auto value_of = [&](std::size_t example) {
        const auto own =
            std::span(data.features)
                .subspan((example * data.extent.size()) + feature, std::max<std::size_t>(column.categories.size(), 1));
        return column.categories.empty()
                   ? fmt::format("{:.6g}", own[0] + (data.origins.empty() ? 0 : data.origins[feature]))
                   : column.categories[static_cast<std::size_t>(std::ranges::max_element(own) - own.begin())];
    };
    return join(transformed(first_examples(data), value_of), ", ");
}

void describe_examples(const Dataset& data, DataPreview& preview) {
    const std::string shape = data.extent.positions() == 1 ? counted(data.extent.size(), "feature")
                                                           : fmt::format("{} × {} × {} values", data.extent.height,
                                                                         data.extent.width, data.extent.channels);
    preview.summary = fmt::format(
        "{} to train on and {} to test, each of {}. {}{}", counted(data.train_count, "example"),
        data.labels.size() - data.train_count, shape,
        data.targets.empty() ? fmt::format("The {} classes are {}.", data.classes, first_few(data.class_names))
                             : "The label is a number.",
        data.client_names.empty() ? "" : fmt::format(" It names {}.", counted(data.client_names.size(), "client")));
    preview.table.notes = data.notes;
    if (data.columns.empty()) {
        preview.table.columns = {{"class"}, {"examples", true}};
        for (std::size_t label = 0; label < std::min(data.class_names.size(), most_listed) && data.targets.empty();
             ++label) {
            preview.table.rows.push_back(
                {data.class_names[label],
                 std::to_string(std::ranges::count(data.labels, static_cast<std::int32_t>(label)))});
        }
        return;
    }
    preview.table.columns = {{"column", true}, {"name"}, {"read as"}, {"first examples"}};
    std::size_t feature = 0;
    for (const FeatureColumn& column : std::span(data.columns).first(std::min(data.columns.size(), 10 * most_listed))) {
        preview.columns.push_back(column.name.empty() ? std::to_string(column.number) : column.name);
        preview.table.rows.push_back({std::to_string(column.number), column.name,
                                      column.categories.empty() ? "numbers" : "one of " + first_few(column.categories),
                                      first_values(data, column, feature)});
        feature += std::max<std::size_t>(column.categories.size(), 1);
    }
    const auto label_of = [&](std::size_t example) {
        return data.targets.empty() ? data.class_names[static_cast<std::size_t>(data.labels[example])]
                                    : fmt::format("{:.6g}", data.target_origin + data.targets[example]);
    };
    preview.table.rows.push_back({"", "the label", data.targets.empty() ? "classes" : "numbers",
                                  join(transformed(first_examples(data), label_of), ", ")});
}

DataChoice::Kind likely_kind(const Path& path) {
    const auto is_text = [](const Path& file) {
        return plain_ending(file) == ".txt" || plain_ending(file) == ".jsonl";
    };
    if (is_folder(path)) {
        return !has_recordings(path) && std::ranges::any_of(files_at(path), is_text) ? DataChoice::Kind::text
                                                                                     : DataChoice::Kind::classes;
    }
    if (plain_ending(path) == ".txt") {  // A table's line is mostly digits.
        const std::string start = read_unpacked(path, 4096).substr(0, 4096);
        const auto digits = static_cast<std::size_t>(
            std::ranges::count_if(start, [](char letter) { return letter >= '0' && letter <= '9'; }));
        return 3 * digits > start.size() ? DataChoice::Kind::classes : DataChoice::Kind::text;
    }
    return is_text(path) ? DataChoice::Kind::text : DataChoice::Kind::classes;
}

}  // namespace

bool looks_like_data(const Path& path) {
    if (is_folder(path)) {
        const std::vector<Path> files = files_at(path);
        const std::set<std::string> recorded{".json", ".safetensors", ".npz", ".npy"};
        return has_recordings(path) || (!files.empty() && std::ranges::none_of(files, [&](const Path& file) {
                   return is_folder(file) || recorded.contains(ending_of(file));
               }));
    }
    const std::set<std::string> endings{".csv", ".tsv", ".tab", ".data", ".txt", ".libsvm", ".svm", ".jsonl"};
    return endings.contains(plain_ending(path)) ||
           (plain_ending(path).empty() && is_there(path) && !Store::is_ready(path));
}

DataPreview preview_data(const Path& path) {
    try {
        return preview_data(DataChoice{path, likely_kind(path)});
    } catch (const InputError& error) {
        if (std::string_view(error.what()).find("regression") == std::string_view::npos) {
            throw;
        }
        return preview_data(DataChoice{path, DataChoice::Kind::number});  // As the reader suggests.
    }
}

DataPreview preview_data(const DataChoice& choice) {
    const Settings settings =
        parse_experiment(data_table(choice) + rest_of_experiment(choice, 1000), choice.path).setups.front().settings;
    Inputs inputs;
    DataPreview preview{choice.kind};
    std::size_t examples = 0;
    if (choice.kind == DataChoice::Kind::text) {
        describe_text(inputs.corpus(settings), preview);
    } else {
        describe_examples(inputs.dataset_for(settings), preview);
        examples = inputs.dataset_for(settings).train_count;
    }
    preview.document = data_table(choice) + rest_of_experiment(choice, examples);
    return preview;
}

}  // namespace gradwire
