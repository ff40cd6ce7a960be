#pragma once

#include <utility>

#include "core/backend/backend.h"
#include "core/base/support/stopwatch.h"
#include "core/round/network/network_model.h"

namespace gradwire {

/// Times the phases of rounds, for `device = "measured"`. Switched off, it neither reads a clock nor waits.
class PhaseClock {
public:
    PhaseClock(Backend& backend, std::size_t slot_count, bool enabled)
        : backend_(backend), by_slot_(enabled ? slot_count : 0) {}

    [[nodiscard]] bool is_enabled() const { return !by_slot_.empty(); }

    /// Runs `work` and adds its time, divided among the `peers` who would do such work side by side, to `phase`.
    template <class Work>
    void time(double PhaseSeconds::* phase, std::size_t slot, std::size_t peers, const Work& work) {
        if (by_slot_.empty()) {
            work();
            return;
        }
        backend_.synchronize();
        const Stopwatch stopwatch;
        work();
        backend_.synchronize();
        by_slot_[slot].*phase += stopwatch.seconds() / static_cast<double>(peers);
    }

    /// Adds the times since the last call to `total`.
    void collect(PhaseSeconds& total) {
        for (PhaseSeconds& slot : by_slot_) {
            total += std::exchange(slot, {});
        }
    }

private:
    Backend& backend_;
    std::vector<PhaseSeconds> by_slot_;
};

}  // namespace gradwire
