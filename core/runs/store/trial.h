#pragma once

#include <cstdint>

#include "core/base/settings/settings.h"
#include "core/base/support/tensor.h"
#include "core/round/meters/meters.h"

namespace gradwire {

/// What one codec made of one tensor. Bytes and times are those of one sender in one step.
struct TensorTrial {
    Tensor tensor;
    double bytes = 0;
    double reply_bytes = 0;  ///< Of a parameter server.
    double encode_seconds = 0;
    double decode_seconds = 0;
    double add_seconds = 0;    ///< For each further packet of a sum.
    ErrorSquares step_errors;  ///< Summed over the steps.
    ErrorSquares accumulated;
};

/// One variant's replay of a whole model.
struct Trial {
    std::string identity;
    std::string recording;
    std::string experiment;
    std::string label;
    std::uint64_t seed = 0;
    std::size_t steps = 0;
    std::size_t workers = 0;
    std::string device;
    Settings settings;
    std::vector<TensorTrial> tensors;

    /// The sums over the tensors.
    [[nodiscard]] TensorTrial total() const;
};

}  // namespace gradwire
