#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/backend/layer_ops.h"
#include "core/base/settings/settings.h"
#include "core/base/support/files.h"
#include "core/base/support/function_ref.h"

namespace gradwire {

/// A table's column, and the features that it becomes.
struct FeatureColumn {
    std::size_t number = 0;  ///< From 1, in the first file.
    std::string name;
    std::vector<std::string> categories;  ///< One feature of 0 or 1 for each. Empty for numbers.
    double stand_in = 0;                  ///< For a missing value: a number, or the index of a category.
    bool is_percent = false;
};

/// Labelled examples in host memory: the training examples, then the test examples.
struct Dataset {
    Extent extent;  ///< A table's row is 1 × 1 × its features.
    std::size_t classes = 0;
    std::size_t train_count = 0;
    std::vector<std::uint8_t> pixels;  ///< [examples, height, width, channels]; empty if there are `features`.
    std::vector<std::int32_t> labels;
    std::string fingerprint;  ///< Of the content, wherever it lies and however it is compressed.

    std::vector<float> features;         ///< Like `pixels`, for everything but images.
    std::vector<double> origins;         ///< Per channel, or empty for 0: what `features` are counted from.
    std::vector<FeatureColumn> columns;  ///< Of a CSV file.
    std::size_t validation_count = 0;    ///< The last of the training examples, if the data names a validation set.
    std::vector<std::string> class_names;
    std::vector<std::int32_t> clients;  ///< Per example, or empty: whose it is.
    std::vector<std::string> client_names;
    bool clients_are_speakers = false;  ///< Recordings have them unasked.
    std::vector<std::string> notes;     ///< What the user should know, such as values that were filled in.

    /// For regression: each example's number, less `target_origin`. Its class is then its tenth among those numbers.
    std::vector<float> targets;
    double target_origin = 0;

    [[nodiscard]] std::size_t outputs() const { return targets.empty() ? classes : 1; }
};

/// The folder in $GRADWIRE_DATA, or the archive's own, or where Debian keeps data sets.
Path data_folder();

/// Reads the four IDX files of an MNIST-like folder.
Dataset load_idx_folder(const Path& folder);

/// Fills `features` for a data set that has its extent and train_count. `read` is given zeros, and writes one example's
/// values. A channel that lies too far from 0 for float32 to show its spread, as Unix times do, gets an origin.
void narrow_features(Dataset& data, std::size_t examples, FunctionRef<void(std::size_t, std::span<double>)> read);

/// Completes a data set that has `features`, from each example's label and, unless that list is empty, its client.
void label_examples(Dataset& data, const std::vector<std::string>& labels, const std::vector<std::string>& clients);

/// The same for regression.
void give_targets(Dataset& data, const std::vector<double>& targets, const std::vector<std::string>& clients);

// partition.cpp
/// Each worker's examples. Every example is given out once, and a share may be empty.
using Shares = std::vector<std::vector<std::uint32_t>>;

/// Deals out `examples`, which are already in random order, as data.partition says.
Shares deal_shares(const Settings& settings, const Dataset& data, std::span<const std::uint32_t> examples,
                   std::uint64_t seed);

}  // namespace gradwire
