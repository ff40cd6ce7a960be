#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/backend/layer_ops.h"
#include "core/support/files.h"

namespace gradwire {

/// Labelled images in host memory: the training examples, then the test examples.
struct Dataset {
    Extent extent;
    std::size_t classes = 0;
    std::size_t train_count = 0;
    std::vector<std::uint8_t> pixels;  ///< [examples, height, width, channels]
    std::vector<std::int32_t> labels;
    std::string fingerprint;  ///< Of the content, wherever it lies and however it is compressed.
};

/// The folder in $GRADWIRE_DATA, or where Debian keeps data sets.
Path data_folder();

/// Reads the four IDX files of an MNIST-like folder.
Dataset load_idx_folder(const Path& folder);

}  // namespace gradwire
