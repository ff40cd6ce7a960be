#pragma once

#include "core/models/embedding/lists.h"

namespace gradwire {

struct TableShape {
    std::string name;
    std::size_t rows;
    std::size_t length;
    std::size_t most_touches;  ///< In one round, by all workers.
};

/// The rows of one table that the workers use in a round, worker after worker. A row may occur many times.
struct Touches {
    List rows;
    List worker_begins;  ///< [workers + 1]
};

struct TouchedRows {
    Batch rows;
    Batch gradients;
};

/// What the workers do with one table in a round.
struct Lookup {
    TableShape shape;
    Touches touches;
    Batch rows;       ///< [most touches, length], without gaps. Empty if the gradients need no rows.
    Batch gradients;  ///< Likewise.

    [[nodiscard]] TouchedRows of(Group workers) const {
        const std::size_t first = touches.worker_begins[workers.first];
        const std::size_t count = touches.worker_begins[workers.first + workers.count] - first;
        return {rows.rows(first, count), gradients.rows(first, count)};
    }
};

}  // namespace gradwire
