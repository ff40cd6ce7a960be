#include "core/data/tables/libsvm.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/data/formats/libsvm.h"
#include "core/data/formats/text_file.h"
#include "core/data/tables/examples.h"
#include "core/data/tables/limits.h"

namespace gradwire {

void fill_from_libsvm(const Settings& data, const std::vector<TableFile>& files, Dataset& table) {
    for (const char* key : {"label", "client", "ignore", "header"}) {
        if (data.has(key) && !data.is(key, "auto") && !data.is(key, "no")) {
            data.refuse(key,
                        "but a LIBSVM file has no columns or header, and its label comes first. Leave the key out.");
        }
    }
    std::vector<std::vector<LibsvmRow>> rows;
    std::vector<TableExample> examples;
    std::size_t first_index = 1;
    std::size_t end_index = 1;
    for (std::size_t file = 0; file < files.size(); ++file) {
        rows.push_back(parse_libsvm(files[file].text, files[file].path, table_limits::features));
        for (std::size_t index = 0; index < rows[file].size(); ++index) {
            const LibsvmRow& row = rows[file][index];
            examples.push_back({file, index, row.label, files[file].client});
            if (row.entries.empty()) {
                continue;
            }
            end_index = std::max(end_index, row.entries.back().index + std::size_t{1});
            if (row.entries.front().index < first_index) {
                first_index = 0;
                table.notes.push_back(fmt::format("{}: this row has index 0, so indices count from 0 in every file.",
                                                  line_place(files[file].path, row.line).text()));
            }
        }
    }
    table.train_count = put_test_examples_last(data, files, examples);
    table.extent = row_extent(data, examples.size(), end_index - first_index);
    narrow_features(table, examples.size(), [&](std::size_t example, std::span<double> row) {
        for (const LibsvmEntry& entry : rows[examples[example].file][examples[example].row].entries) {
            row[entry.index - first_index] = entry.value;
        }
    });
    classify_examples(data, examples, "the LIBSVM label", table);
}

}  // namespace gradwire
