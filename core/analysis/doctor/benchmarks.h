#pragma once

#include "core/backend/checks/probe.h"
#include "core/base/support/stop.h"
#include "core/base/support/text_table.h"

namespace gradwire {

/// Each kernel's measured bytes per second, beside the backend's own copy.
TextTable time_kernels(Backend& backend, checks::Depth depth, const StopFlag& stop);

/// Masking's measured speed, beside a matrix product of the same size.
TextTable time_masking(Backend& backend, checks::Depth depth, const StopFlag& stop);

/// Measured rounds per second of a few models on Fashion-MNIST.
TextTable time_rounds(Backend& backend, checks::Depth depth, const StopFlag& stop);

/// The mean time of `work`, called again and again for about `seconds` after `warm_ups` calls.
double seconds_per_call(Backend& backend, std::size_t warm_ups, double seconds, FunctionRef<void()> work);

}  // namespace gradwire
