#pragma once

#include <array>

#include "core/runs/store/run_record.h"
#include "core/runs/store/sqlite.h"

namespace gradwire {

/// With its tensors, all that training stores under a run's id. Each table comes after those that it refers to.
inline constexpr std::array result_tables{"metric",       "checkpoint", "kept_state", "client",
                                          "client_label", "shard",      "description"};

void drop_results(const Database& database, RunId id);

/// Copies rows of one run to another, inside a transaction of `target`. Each connection reports its own file's faults.
struct RunCopy {
    const Database& source;
    RunId from;
    const Database& target;
    RunId to;

    /// Of a table whose first column is that id.
    void rows(const std::string& table) const;
    void tensors(std::string_view role) const;
};

}  // namespace gradwire
