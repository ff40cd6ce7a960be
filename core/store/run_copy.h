#pragma once

#include "core/store/run_record.h"
#include "core/store/sqlite.h"

namespace gradwire {

/// Copies rows of one run to another, inside a transaction. The first is in `schema`, which may be an attached store.
struct RunCopy {
    const Database& database;
    std::string schema;
    RunId from;
    RunId to;

    /// Of a table whose first column is the run. An older store may lack it.
    void rows(const std::string& table) const;
    void tensors(std::string_view role) const;
};

/// "b, c" for a table whose columns are a, b and c.
std::string columns_after_first(const Database& database, const std::string& table);

}  // namespace gradwire
