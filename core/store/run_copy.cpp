#include "core/store/run_copy.h"

#include <fmt/core.h>

namespace gradwire {

std::string columns_after_first(const Database& database, const std::string& table) {
    std::string names;
    for (Statement row =
             database.query("SELECT name FROM pragma_table_info(?, 'main') WHERE cid > 0 ORDER BY cid", table);
         row.next();) {
        names += (names.empty() ? "" : ", ") + row.text(0);
    }
    return names;
}

void RunCopy::rows(const std::string& table) const {
    if (database.query("SELECT 1 FROM pragma_table_info(?, ?)", table, schema).next()) {
        database.execute(fmt::format("INSERT INTO main.{0} SELECT ?, {1} FROM {2}.{0} WHERE run = ?", table,
                                     columns_after_first(database, table), schema),
                         to, from);
    }
}

void RunCopy::tensors(std::string_view role) const {
    database.execute(fmt::format("INSERT INTO main.tensor (run, role, name, shape) SELECT ?, role, name, shape "
                                 "FROM {}.tensor WHERE run = ? AND role = ? ORDER BY id",
                                 schema),
                     to, from, role);
    database.execute(fmt::format("INSERT INTO main.chunk SELECT copy.id, first_byte, data FROM {0}.tensor original "
                                 "JOIN main.tensor copy USING (role, name) JOIN {0}.chunk ON tensor = original.id "
                                 "WHERE copy.run = ? AND original.run = ? AND role = ?",
                                 schema),
                     to, from, role);
}

}  // namespace gradwire
