#pragma once

#include "core/round/exchange/recovery_meter.h"
#include "core/round/federated/uplink.h"

namespace gradwire {

/// Compares the mean that an uplink delivers with the exact mean of what its reporters wanted to send.
class MeanMeter {
public:
    MeanMeter(const Uplink& uplink, RunMemory& memory);

    /// After Uplink::receive().
    void measure(std::span<const Reporter> reporters, std::span<const std::uint32_t> cohort) const;
    /// The round's error is that of the last round in which anyone reported.
    [[nodiscard]] Recovery read() const;

private:
    enum Row : std::uint8_t { exact, missing, all_exact, all_missing, rows };

    Backend& backend_;
    const Uplink& uplink_;
    Batch vectors_;         // [rows, length]; empty if nothing is ever compressed.
    Rows<double> squares_;  // [rows, 1]
};

}  // namespace gradwire
