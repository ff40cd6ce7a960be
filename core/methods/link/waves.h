#pragma once

#include <algorithm>

#include "core/backend/run_memory.h"

namespace gradwire {

/// Senders that come a few at a time, and take turns at the rows of a buffer. Each wave is added to a sum before the
/// next one begins. The first sender keeps its row, for the meters.
class Waves {
public:
    /// Each sender has a row of its own.
    Waves() = default;
    /// The same if the run takes them all at once, or nearly all.
    Waves(const RunMemory& memory, std::size_t senders, std::size_t weights) {
        // A wave ends with threads waiting for the last, so each gets several senders unless they are large.
        constexpr std::size_t weights_per_slot = std::size_t{2} << 20U;
        const std::size_t each = std::clamp<std::size_t>(weights_per_slot / std::max<std::size_t>(weights, 1), 1, 16);
        const std::size_t size = each * memory.slot_count(senders);
        size_ = size + 2 < senders ? size : 0;
    }

    explicit operator bool() const { return size_ != 0; }
    [[nodiscard]] std::size_t rows(std::size_t senders) const { return size_ == 0 ? senders : 1 + size_; }

    /// The rows of some senders of one wave.
    [[nodiscard]] Group rows_of(Group senders) const {
        if (size_ != 0 && senders.first != 0) {
            senders.first = 1 + ((senders.first - 1) % size_);
        }
        return senders;
    }

    void for_each(std::size_t senders, FunctionRef<void(Group wave)> work) const {
        for (std::size_t done = 0; done < senders;) {
            const std::size_t count = std::min(done == 0 ? rows(senders) : size_, senders - done);
            work({done, count});
            done += count;
        }
    }

private:
    std::size_t size_ = 0;
};

}  // namespace gradwire
