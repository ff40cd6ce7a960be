
#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/runs/store/tensor_table.h"

namespace gradwire {

void drop_results(const Database& database, RunId id) {
    for (const char* table : result_tables) {
        database.execute(fmt::format("DELETE FROM {} WHERE run = ?", table), id);
    }
    TensorTable(database, id, "weights").clear();
    TensorTable(database, id, "checkpoint").clear();
}

void RunCopy::rows(const std::string& table) const {
    std::vector<std::string> columns;
    for (Statement row = target.query("SELECT name FROM pragma_table_info(?) ORDER BY cid", table); row.next();) {
        columns.push_back(row.text(0));
    }
    Statement insert(target, fmt::format("INSERT INTO {} VALUES ({})", table,
                                         join(std::vector<std::string>(columns.size(), "?"), ", ")));
    Statement row = source.query(fmt::format("SELECT {} FROM {} WHERE {} = ?",
                                             join({columns.begin() + 1, columns.end()}, ", "), table, columns.front()),
                                 from);
    while (row.next()) {
        insert.with_row(to, row).next();
    }
}

void RunCopy::tensors(std::string_view role) const {
    TensorTable(source, from, role).copy_to(TensorTable(target, to, role));
}

}  // namespace gradwire
