#pragma once

#include "core/data/formats/npy.h"
#include "core/runs/running/replay.h"

namespace gradwire {

/// Recorded gradients, and the rounds that they go through.
class Recording {
public:
    virtual ~Recording() = default;

    /// Builds a run on that memory without starting it, which refuses settings that do not suit the recording.
    virtual void check(const Settings& settings, RunMemory& memory) const = 0;
    /// Writes the arrays into the result's folder, and fills in the rest of the result. False if it was stopped.
    virtual bool run(const Settings& settings, RunMemory& memory, const StopFlag& stop, ReplayResult& result) const = 0;
};

std::unique_ptr<Recording> open_dense_recording(const ReplayFiles& files);
std::unique_ptr<Recording> open_sparse_recording(const ReplayFiles& files);

/// Refuses a value that is not finite. `where` begins that message.
void read_finite(const NpyReader& file, std::size_t first, std::span<float> into, const std::string& where);

}  // namespace gradwire
