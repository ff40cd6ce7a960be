#include "core/data/tables/table.h"

#include <algorithm>

#include "core/data/formats/libsvm.h"
#include "core/data/tables/csv.h"
#include "core/data/tables/files.h"
#include "core/data/tables/libsvm.h"

namespace gradwire {
namespace {

/// One such file decides, because another may hold only labels, which fit both formats.
bool any_is_libsvm(const std::vector<TableFile>& files) {
    return std::ranges::any_of(files, [](const TableFile& file) { return looks_like_libsvm(file.text); });
}

}  // namespace

Dataset load_table(const Settings& data) {
    Dataset table;
    const std::vector<TableFile> files = read_table_files(data, table.notes);
    if (data.is("format", "libsvm") || (!data.is("format", "csv") && any_is_libsvm(files))) {
        fill_from_libsvm(data, files, table);
    } else {
        fill_from_csv(data, files, table);
    }
    return table;
}

}  // namespace gradwire
