#pragma once

#include "core/analysis/results/figure_data.h"
#include "core/base/support/text_table.h"
#include "core/models/tasks/task.h"
#include "core/runs/choice/selection.h"

/// What is worked out from a stored run's last weights and its data.
namespace gradwire {

// predictions.cpp
/// Refuses a run that is no finished classifier, or whose data has changed.
Predictions predict(const Store& store, const RunRecord& run, Inputs& inputs);

/// The class of the highest score, per example.
std::vector<std::int32_t> predicted_classes(const Predictions& predictions);

/// A line for each test example, with its label, the prediction and every class's probability.
std::string predictions_csv(const Predictions& predictions);

/// A row for each true class, and a column for each predicted one.
TextTable confusion_table(const Predictions& predictions);

FigureData confusion_figure(const Predictions& predictions);

/// With two classes, AUC and F1 are those of the second. With more, they are means over the classes that the test set
/// has, each against the rest.
Metrics class_scores(const Predictions& predictions);
/// Those, in a sentence.
std::string scores_text(const Predictions& predictions);

// client_study.cpp
/// Each client's accuracy: on its own test examples, or else on the test set weighed by its shares of the classes.
/// Clients that have neither are left out. `classes` are the data's, per example; a model may have joined some.
std::vector<double> client_accuracies(const Predictions& predictions, const std::vector<std::string>& classes,
                                      const std::vector<ClientReport>& clients);

/// The metrics that these two work out, which no store holds.
std::span<const MetricInfo> derived_metrics();

/// Those of them that the run has.
Metrics derive_metrics(const Store& store, const RunRecord& run, Inputs& inputs);

/// The worst and the mean client of each federated group, and of two baselines that it trains: one model on all data,
/// and each client alone. Empty if it was stopped.
std::optional<TextTable> study_clients(const Store& store, const std::vector<RunRecord>& runs, Backend& backend,
                                       const StopFlag& stop, FunctionRef<void(const std::string&)> progress);

}  // namespace gradwire
