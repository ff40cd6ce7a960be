#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/backend/layer_ops.h"
#include "core/support/files.h"

namespace gradwire {

/// Labelled examples in host memory: the training examples, then the test examples.
struct Dataset {
    Extent extent;  ///< A table's row is 1 × 1 × its features.
    std::size_t classes = 0;
    std::size_t train_count = 0;
    std::vector<std::uint8_t> pixels;  ///< [examples, height, width, channels]; empty if there are `features`.
    std::vector<std::int32_t> labels;
    std::string fingerprint;  ///< Of the content, wherever it lies and however it is compressed.

    std::vector<float> features;       ///< Like `pixels`, for everything but images.
    std::size_t validation_count = 0;  ///< The last of the training examples, if the data names a validation set.
    std::vector<std::string> class_names;
    std::vector<std::int32_t> clients;  ///< Per example, or empty: whose it is.
    std::vector<std::string> client_names;
    std::vector<std::string> notes;  ///< What the user should know, such as values that were filled in.
};

/// The folder in $GRADWIRE_DATA, or the archive's own, or where Debian keeps data sets.
Path data_folder();

/// Reads the four IDX files of an MNIST-like folder.
Dataset load_idx_folder(const Path& folder);

/// Numbers texts by their sorted order, which is numerical if all are numbers. Then "1", "+1" and "1.0" are one.
struct Numbering {
    explicit Numbering(const std::vector<std::string>& texts);

    std::vector<std::int32_t> numbers;  ///< Per text.
    std::vector<std::string> names;     ///< Per number.
};

/// Completes a data set that has `features`, from each example's label and, unless that list is empty, its client.
void label_examples(Dataset& data, const std::vector<std::string>& labels, const std::vector<std::string>& clients);

}  // namespace gradwire
