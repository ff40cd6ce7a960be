#pragma once

#include "core/round/tables/ledger.h"

namespace gradwire {

/// Sums one dense float32 packet from every worker, in their order.
class AllReduce {
public:
    /// With fewer `slots` than workers, the packets are made in turns.
    AllReduce(std::size_t length, std::size_t slots, Ledger& ledger, RunMemory& memory)
        : backend_(memory.backend()),
          ledger_(ledger),
          packets_(memory.packets(slots, length * sizeof(float), 0, length)),
          sum_(memory.scratch(1, length)) {}

    /// [slots, length]: where the workers write.
    [[nodiscard]] Batch payloads() const { return packets_.floats(0, sum_.length); }
    [[nodiscard]] Batch sum() const { return sum_; }

    /// Adds the packets in the slots to the sum; the first turn starts it.
    void add(bool is_first_turn) {
        backend_.codecs().write_headers(packets_, Format::float32, sum_.length * sizeof(float));
        if (is_first_turn) {
            backend_.vectors().add_rows(payloads(), Target::sum(sum_));
            ledger_.reduce(packets_.bytes.length);
        } else {
            backend_.vectors().add_rows(payloads(), Target::add(sum_, 1));
        }
    }

private:
    Backend& backend_;
    Ledger& ledger_;
    Packets packets_;
    Batch sum_;
};

}  // namespace gradwire
