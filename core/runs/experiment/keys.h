#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/base/settings/catalog.h"
#include "core/base/support/text_table.h"
#include "core/models/tasks/batching.h"

namespace gradwire {

/// The families from which a run picks one method each.
inline constexpr std::array run_families{&models,      &algorithms,   &named_methods, &optimizers, &schedules,
                                         &compressors, &value_coders, &attacks,       &reducers};

/// Those, and the families in which the user has written a method.
std::vector<const Family*> families_in_use();

/// The keys that belong to no single method, by their full names.
const std::vector<Option>& common_options();

/// Those of them that apply only in federated mode.
std::vector<Option> federated_options();

/// Those of [privacy], on which the data's defaults depend.
std::vector<Option> privacy_options();

/// And those of the embedding mode.
std::vector<Option> embedding_options();

/// And those of a text, with the defaults that a model of text brings.
std::vector<Option> text_options();
const Method& text_defaults();

/// Every key that a table of settings may hold, whichever methods it picks.
std::vector<std::string> all_keys();

/// The key among `candidates` that the user most likely meant.
std::string nearest_key(const std::string& key, const std::vector<std::string>& candidates);

/// "learning_rate = 0.05", short enough for a legend.
std::string setting_label(const std::string& key, const Value& value);

/// Whether secure aggregation takes a sparse graph by default.
bool has_many_clients(const Settings& settings);

/// Such as data.path and data.test_path.
bool is_data_path(std::string_view key);

/// Whether the compressor, a rule's, or the coder of either one's values has that option.
bool any_codec(const Settings& settings, const std::string& option, std::string_view word);

// reference.cpp
/// A table of what gradwire knows, made from the descriptions that validation uses.
struct ReferenceTopic {
    std::string name;
    TextTable table;
};

std::vector<ReferenceTopic> reference_topics();

}  // namespace gradwire
