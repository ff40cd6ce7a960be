#pragma once

#include "core/analysis/results/figure_data.h"
#include "core/backend/backend.h"
#include "core/base/support/stop.h"
#include "core/data/inputs.h"
#include "core/methods/inspection.h"

namespace gradwire {

enum class Topic : std::uint8_t { gradient, layers, clients, masks, rows };

/// Those that the round has anything on.
std::vector<Topic> topics_of(const Inspection& inspection);
std::string topic_title(Topic topic);

/// `tensor` is for Topic::gradient.
FigureData inspection_figure(const Inspection& inspection, Topic topic, std::size_t tensor = 0);

/// The input of a first linear layer from its gradient for one example: each row of that is the input times the
/// row's bias gradient. `update` is all of the inspection's tensors.
std::vector<double> rebuilt_input(const Inspection& inspection, const std::vector<float>& update);

// inspect_round.cpp
/// Trains a run again up to `round`, which repeats it to the bit, and looks inside that round. `reached` hears of
/// every round. Empty if it was stopped.
std::optional<Inspection> inspect_round(Settings settings, std::uint64_t seed, std::size_t round, Inputs& inputs,
                                        Backend& backend, const StopFlag& stop, FunctionRef<void(std::size_t)> reached);

}  // namespace gradwire
