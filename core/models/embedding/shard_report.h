#pragma once

#include <cstdint>
#include <string>

namespace gradwire {

/// One worker's part of one table, and its load over a run.
struct ShardReport {
    std::string table;
    std::size_t shard = 0;
    std::size_t rows = 0;
    std::size_t received = 0;  ///< Gradients: one per row, sender and round.
    std::size_t updated = 0;   ///< Touched rows: one per row and round.
};

}  // namespace gradwire
