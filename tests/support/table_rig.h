#pragma once

#include "core/round/tables/tables.h"
#include "tests/support/support.h"

namespace gradwire::testing {

struct Touch {
    std::uint32_t worker;
    std::uint32_t row;
    Floats gradient;
};
using TouchRound = std::vector<Touch>;

/// Feeds chosen touches of one table through the real embedding round. The table starts at normal_values(…, 9).
class TableRig {
public:
    TableRig(const Words& assignments, std::size_t rows, std::size_t length, Backend& backend);

    /// Worker after worker.
    void round(const TouchRound& touches);
    /// The table, or with `array` above 0 some of its state.
    Floats table(std::size_t array = 0);
    /// The table and all its state.
    Floats everything();
    /// What the last round's touches were given.
    [[nodiscard]] Floats pulled() const;
    double metric(const std::string& name) { return round_.metrics({std::max<std::size_t>(rounds, 1)}).at(name); }
    [[nodiscard]] std::vector<ShardReport> shards() const { return round_.tables().shard_reports(); }

    std::size_t rounds = 0;
    RunMemory memory;

private:
    Settings settings_;
    Lookup lookup_;
    Round round_;
    Parameter& table_;
};

/// Seeded rounds for 4 workers on rows of 5 values below row 23. Worker 2 touches nothing, and nobody in round 3.
std::vector<TouchRound> mixed_touches(float deviation = 1);

/// The table and its state after mixed_touches().
Floats after_mixed_touches(const Words& assignments, Backend& backend);

/// Small files for every model of the embedding mode, and the settings that train each for 10 rounds.
std::vector<Words> small_embedding_runs(const Folder& folder);

}  // namespace gradwire::testing
