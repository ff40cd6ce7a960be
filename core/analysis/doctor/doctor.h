#pragma once

#include "core/backend/checks/probe.h"
#include "core/base/support/stop.h"
#include "core/base/support/text_table.h"

namespace gradwire {

/// A backend to examine. Without one, it is reported as not run.
struct Patient {
    std::string name;
    Backend* backend = nullptr;
};

struct Examination {
    TextTable table;  ///< An operation per row: passed, failed or not run on each backend. Its notes give each failure.
    std::size_t passes = 0;  ///< Cases, counted once per backend.
    std::size_t failures = 0;
    std::size_t omissions = 0;
};

/// Holds every operation, and whole rounds, to the reference. `on_progress` hears of each case before it starts.
Examination examine(const std::vector<Patient>& patients, checks::Depth depth, const StopFlag& stop,
                    FunctionRef<void(const std::string&)> on_progress);

// round_checks.cpp
/// Whole rounds: of a small network, and of every compressor with a rate that changes. On a GPU these run as graphs.
std::vector<checks::Check> round_checks();

/// Each kernel's measured bytes per second, beside the backend's own copy.
TextTable time_kernels(Backend& backend, checks::Depth depth, const StopFlag& stop);

/// Masking's measured speed, beside a matrix product of the same size.
TextTable time_masking(Backend& backend, checks::Depth depth, const StopFlag& stop);

/// Measured rounds per second of a few models on Fashion-MNIST.
TextTable time_rounds(Backend& backend, checks::Depth depth, const StopFlag& stop);

/// The mean time of `work`, called again and again for about `seconds` after `warm_ups` calls.
double seconds_per_call(Backend& backend, std::size_t warm_ups, double seconds, FunctionRef<void()> work);

}  // namespace gradwire
