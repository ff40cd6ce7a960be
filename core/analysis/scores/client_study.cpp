#include <fmt/core.h>

#include <cmath>

#include "core/analysis/scores/scores.h"
#include "core/base/support/text.h"
#include "core/data/split.h"
#include "core/models/tasks/batching.h"
#include "core/round/training/trainer.h"
#include "core/runs/choice/quality.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire {
namespace {

using Examples = std::vector<std::uint32_t>;
using BySeed = std::map<std::string, std::vector<double>>;

constexpr std::array studied_metrics{"test_accuracy", "mean_client_accuracy", "worst_client_accuracy"};

void add_extremes(const std::vector<double>& accuracies, Metrics& metrics) {
    if (!accuracies.empty()) {
        metrics["mean_client_accuracy"] = Spread::of(accuracies).mean;
        metrics["worst_client_accuracy"] = std::ranges::min(accuracies);
    }
}

std::vector<std::string> test_classes(const Dataset& data) {
    return transformed(std::span(data.labels).subspan(data.train_count),
                       [&](std::int32_t label) { return data.class_names[static_cast<std::size_t>(label)]; });
}

Dataset part_of_data(const Dataset& data, const Examples& training, const Examples& test) {
    Dataset part{.extent = data.extent,
                 .classes = data.classes,
                 .train_count = training.size(),
                 .origins = data.origins,
                 .class_names = data.class_names};
    const auto append = [&](const auto& from, auto& to, std::size_t example) {
        if (!from.empty()) {
            std::ranges::copy(std::span(from).subspan(example * data.extent.size(), data.extent.size()),
                              std::back_inserter(to));
        }
    };
    for (const Examples* examples : {&training, &test}) {
        for (const std::uint32_t example : *examples) {
            append(data.pixels, part.pixels, example);
            append(data.features, part.features, example);
            part.labels.push_back(data.labels[example]);
        }
    }
    return part;
}

/// Trains a federated run's model on parts of its data, as one worker who sends nothing.
class LoneTraining {
public:
    LoneTraining(const Store& store, const RunRecord& run, Inputs& inputs, Backend& backend, const StopFlag& stop)
        : run_(run),
          data_(inputs.dataset_for(run.settings)),
          split_(run.settings, data_, run.seed),
          clients_(store.clients(run.id)),
          epochs_(std::max(1.0, store.last_metrics(run.id).at("epoch"))),
          backend_(backend),
          stop_(stop) {}

    [[nodiscard]] double epochs() const { return epochs_; }

    [[nodiscard]] Metrics centralized() const {
        const auto all = std::span(split_.examples()).first(split_.train_count());
        const Predictions made = train({all.begin(), all.end()}, test_set());
        Metrics metrics{{"test_accuracy", accuracy_of(made)}};
        std::vector<ClientReport> clients = clients_;
        const std::vector<std::int32_t> predicted = predicted_classes(made);
        for (ClientReport& client : clients) {
            client.test_correct = 0;
            for (const std::uint32_t example : own_tests(client)) {
                const std::size_t place = example - data_.train_count;
                client.test_correct += predicted.at(place) == made.labels.at(place) ? 1U : 0U;
            }
        }
        add_extremes(client_accuracies(made, test_classes(data_), clients), metrics);
        return metrics;
    }

    [[nodiscard]] Metrics local_only(FunctionRef<void(std::size_t, std::size_t)> progress) const {
        std::vector<double> accuracies;
        for (std::size_t index = 0; index < clients_.size() && !stop_; ++index) {
            progress(index + 1, clients_.size());
            const auto share =
                std::span(split_.examples()).subspan(split_.share_begins()[index], clients_[index].examples);
            const bool has_own_tests = clients_[index].test_examples != 0;
            if (share.empty() || (!has_own_tests && has_own_tests_anywhere())) {
                continue;
            }
            const Predictions made =
                train({share.begin(), share.end()}, has_own_tests ? own_tests(clients_[index]) : test_set());
            std::ranges::copy(has_own_tests ? std::vector{accuracy_of(made)}
                                            : client_accuracies(made, test_classes(data_), {clients_[index]}),
                              std::back_inserter(accuracies));
        }
        Metrics metrics;
        add_extremes(accuracies, metrics);
        return metrics;
    }

private:
    static double accuracy_of(const Predictions& made) {
        const std::vector<std::int32_t> predicted = predicted_classes(made);
        return Spread::of(transformed(indices_below(predicted.size()),
                                      [&](std::size_t i) { return predicted[i] == made.labels[i] ? 1.0 : 0.0; }))
            .mean;
    }
    [[nodiscard]] bool has_own_tests_anywhere() const { return sum_of(clients_, &ClientReport::test_examples) != 0; }
    [[nodiscard]] Examples test_set() const {
        return transformed(indices_below(split_.test_count()),
                           [&](std::size_t i) { return static_cast<std::uint32_t>(data_.train_count + i); });
    }
    [[nodiscard]] Examples own_tests(const ClientReport& client) const {
        return client.test_examples == 0 ? Examples{} : filtered(test_set(), [&](std::uint32_t example) {
            return data_.client_names[static_cast<std::size_t>(data_.clients[example])] == client.name;
        });
    }

    [[nodiscard]] Settings lone_settings(std::size_t examples) const {
        Settings::Map given = run_.settings.values();
        std::erase_if(given, [](const auto& entry) {
            const std::string& key = entry.first;
            return !(key.starts_with("model.") || key.starts_with("optimizer.") || key == "data.standardize" ||
                     key == "data.augment") ||
                   key.starts_with("optimizer.schedule.");
        });
        Settings settings(std::move(given), {});
        const std::size_t batch = run_.settings.is("training.batch_size", "full")
                                      ? examples
                                      : std::min(examples, run_.settings.count("training.batch_size"));
        const auto rounds = Value::whole(static_cast<std::uint64_t>(
            std::ceil(epochs_ * static_cast<double>(examples) / static_cast<double>(batch))));
        settings.set("training.workers", Value::whole(1));
        settings.set("training.batch_size", batch == examples ? Value{std::string("full")} : Value::whole(batch));
        settings.set("training.rounds", rounds);
        settings.set("training.evaluate_every", rounds);
        return parse_experiment(single_run_toml("alone", "alone", run_.seed, settings), "the baseline")
            .setups.at(0)
            .settings;
    }

    [[nodiscard]] Predictions train(const Examples& training, const Examples& test) const {
        const Settings settings = lone_settings(training.size());
        Inputs inputs;
        inputs.provide(settings.text("data.name"), part_of_data(data_, training, test));
        RunMemory memory(backend_);
        Trainer trainer(settings, run_.seed, inputs, memory);
        trainer.start();
        while (trainer.position().round < trainer.rounds() && !stop_) {
            trainer.advance();
        }
        return trainer.predict();
    }

    const RunRecord& run_;
    const Dataset& data_;
    Split split_;
    std::vector<ClientReport> clients_;
    double epochs_;
    Backend& backend_;
    const StopFlag& stop_;
};

void add_seed_of_study(const Metrics& metrics, BySeed& seeds) {
    for (const auto& [name, value] : metrics) {
        seeds[name].push_back(value);
    }
}

std::vector<std::string> study_row(const std::string& label, const BySeed& seeds) {
    std::vector<std::string> cells{label};
    for (const char* name : studied_metrics) {
        const Spread spread = seeds.contains(name) ? Spread::of(seeds.at(name)) : Spread{};
        const std::string deviation = spread.seeds > 1 ? fmt::format(" ± {:.2f}", 100 * spread.deviation) : "";
        cells.push_back(spread.seeds == 0 ? "-" : fmt::format("{:.2f}{}%", 100 * spread.mean, deviation));
    }
    return cells;
}

}  // namespace

std::vector<double> client_accuracies(const Predictions& predictions, const std::vector<std::string>& classes,
                                      const std::vector<ClientReport>& clients) {
    std::map<std::string, std::vector<double>> hits;
    for (std::size_t example = 0; const std::int32_t predicted : predicted_classes(predictions)) {
        hits[classes.at(example)].push_back(predicted == predictions.labels[example] ? 1 : 0);
        ++example;
    }
    std::map<std::string, double> recalls;
    for (const auto& [name, own] : hits) {
        recalls[name] = Spread::of(own).mean;
    }
    const bool have_own_tests = sum_of(clients, &ClientReport::test_examples) != 0;
    std::vector<double> accuracies;
    for (const ClientReport& client : clients) {
        auto right = static_cast<double>(client.test_correct);
        auto all = static_cast<double>(client.test_examples);
        for (const auto& [name, count] : client.label_counts) {
            if (!have_own_tests && recalls.contains(name)) {
                right += static_cast<double>(count) * recalls.at(name);
                all += static_cast<double>(count);
            }
        }
        if (all != 0) {
            accuracies.push_back(right / all);
        }
    }
    return accuracies;
}

std::span<const MetricInfo> derived_metrics() {
    static constexpr auto all =
        std::to_array<MetricInfo>({{"test_auc", "test AUC", Unit::fraction},
                                   {"test_f1", "test F1", Unit::fraction},
                                   {"test_balanced_accuracy", "balanced accuracy", Unit::fraction},
                                   {"mean_client_accuracy", "mean client", Unit::fraction},
                                   {"worst_client_accuracy", "worst client", Unit::fraction}});
    return all;
}

Metrics derive_metrics(const Store& store, const RunRecord& run, Inputs& inputs) {
    const Predictions predictions = predict(store, run, inputs);
    Metrics metrics = class_scores(predictions);
    add_extremes(client_accuracies(predictions, test_classes(inputs.dataset_for(run.settings)), store.clients(run.id)),
                 metrics);
    return metrics;
}

std::optional<TextTable> study_clients(const Store& store, const std::vector<RunRecord>& runs, Backend& backend,
                                       const StopFlag& stop, FunctionRef<void(const std::string&)> progress) {
    const std::vector<RunGroup> groups = group_runs(filtered(
        runs, [](const RunRecord& run) { return run.status == Status::finished && is_federated(run.settings); }));
    if (groups.empty()) {
        throw InputError(Place{store.path().string()}, "none of these runs is a finished federated one.");
    }
    TextTable table{{{"variant"}, {"test accuracy", true}, {"mean client", true}, {"worst client", true}}};
    Inputs inputs;
    std::map<std::pair<std::set<std::string>, std::size_t>, const RunGroup*> first_of_split;
    for (const RunGroup& group : groups) {
        BySeed seeds;
        for (const RunRecord& run : group.runs) {
            progress("Asking " + group.label);
            add_seed_of_study(derive_metrics(store, run, inputs), seeds);
            seeds["test_accuracy"].push_back(store.last_metrics(run.id).at("test_accuracy"));
        }
        table.rows.push_back(study_row(group.label, seeds));
        first_of_split.try_emplace({task_of(group.settings()), group.settings().count_or("training.workers", 0)},
                                   &group);
    }
    for (const auto& [split, group] : first_of_split) {
        const std::string whose = first_of_split.size() == 1 ? "" : ", for " + group->label;
        BySeed centralized;
        BySeed alone;
        double epochs = 0;
        for (const RunRecord& run : group->runs) {
            const LoneTraining lone(store, run, inputs, backend, stop);
            progress(fmt::format("Seed {}: training on all data", run.seed));
            add_seed_of_study(lone.centralized(), centralized);
            add_seed_of_study(lone.local_only([&](std::size_t client, std::size_t count) {
                progress(fmt::format("Seed {}: training client {} of {} alone", run.seed, client, count));
            }),
                              alone);
            epochs = lone.epochs();
        }
        table.rows.push_back(study_row("centralized" + whose, centralized));
        table.rows.push_back(study_row("local only" + whose, alone));
        table.notes.push_back(fmt::format(
            "The baselines have the model and the clients' optimizer of {}, at a constant rate, for {:.3g} epochs.",
            group->label, epochs));
    }
    table.notes.emplace_back(
        "A client is judged on its own test examples, or else on the test set weighed by its shares of the classes.");
    return stop ? std::nullopt : std::optional(table);
}

}  // namespace gradwire
